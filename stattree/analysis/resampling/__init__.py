"""The parts of `stability`: regrowing trees on resamples, and the report."""
