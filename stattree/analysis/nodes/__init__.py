"""The node table: rows become sums, and sums become figures and tests."""
