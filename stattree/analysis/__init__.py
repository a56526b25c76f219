"""Node tests, search adjustment, cross-checks and model comparison."""
