"""The parts of `hidden_factors`: the competitors of each split, and the report."""
