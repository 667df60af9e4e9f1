"""Results, the run folder that stores them, and the differences between two runs."""
