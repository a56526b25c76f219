"""Allowing for the search: how extreme a node looks when a tree is grown on noise."""
