"""What is measured: outcome families, checked rows, their sums and the contrast of two sides."""
