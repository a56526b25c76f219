"""Growing trees: criteria, search kernels, surrogates, complexity and cross-validation."""
