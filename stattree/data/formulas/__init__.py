"""R's formulas, expressions and rules: reading them, and computing them on a table."""
