"""Random rpart calls, put to both R and stattree. Run `python -m parity_tests.differential`."""
