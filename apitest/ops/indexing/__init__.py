"""Subscripts, slices, gathers and scatters."""
