"""Functions and operators that work on each element by itself."""
