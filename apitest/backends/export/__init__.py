"""Saving a program as a model, and the runtimes that load it."""
