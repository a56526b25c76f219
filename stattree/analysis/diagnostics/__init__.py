"""`stability`, `hidden_factors` and `rank_features`."""
