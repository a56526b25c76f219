"""Node tables whose rows stay in DuckDB or Spark."""
