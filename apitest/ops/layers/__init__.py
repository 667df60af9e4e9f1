"""Layers. Most only call a function, and take their inputs and their reference from it."""
