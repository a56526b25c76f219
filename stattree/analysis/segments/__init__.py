"""`segment`, `node_tests` and `rule_tests`, and the one pipeline behind them."""
