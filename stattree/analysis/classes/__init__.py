"""`tariff_classes`: the fewest bands or groups of one variable that really differ."""
