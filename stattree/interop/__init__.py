"""Adapters for scikit-learn, saved and live R models, R scripts and SQL engines."""
