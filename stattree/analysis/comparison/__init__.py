"""The parts of `compare`: splitting rows, fitting the models, scoring them and the report."""
