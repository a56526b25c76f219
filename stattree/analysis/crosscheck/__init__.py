"""The parts of a cross-check: the rows, the recount, the refit and the diagnosis."""
