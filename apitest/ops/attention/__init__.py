"""Attention, with and without a cache."""
