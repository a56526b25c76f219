"""The one tree type: splits, routing, rules, R's text and saving."""
