"""The report of tested segments."""
