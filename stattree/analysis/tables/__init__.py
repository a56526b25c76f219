"""One-way and two-way tables of experience, with a test of each level and each term."""
