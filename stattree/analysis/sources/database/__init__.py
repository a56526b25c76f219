"""Rows that stay in DuckDB or Spark."""
