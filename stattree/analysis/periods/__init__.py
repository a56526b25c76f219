"""Segments and levels period by period, and whether their effects are consistent."""
