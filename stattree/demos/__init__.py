"""Worked examples. Each module's `run()` gives a result, and needs no file."""
