"""The steps from a file's bytes to typed columns."""
