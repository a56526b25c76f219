"""R's tests, confusion metrics and ROC curves: numbers in, results out, no trees."""
