"""Sampling, dropout and initializers."""
