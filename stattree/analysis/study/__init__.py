"""A call, read once: its outcome, predictors, rows and options."""
