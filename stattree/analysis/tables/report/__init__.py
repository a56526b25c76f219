"""The report of a set of factor tables."""
