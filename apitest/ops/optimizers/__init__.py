"""Optimizers, their operators, and learning-rate schedulers."""
