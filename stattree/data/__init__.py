"""Files, formulas, typed columns and example data."""
