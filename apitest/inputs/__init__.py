"""NumPy values for a case. They depend on the case, the seed and the variation, and on nothing else."""
