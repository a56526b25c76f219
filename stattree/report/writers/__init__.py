"""One module for each format. Each has `write(job)`, which returns the main file's bytes."""
