"""Probability distributions, and the transforms of their values."""
