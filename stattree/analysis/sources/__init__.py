"""Where rows are kept, behind one interface: in memory, in DuckDB or in Spark."""
