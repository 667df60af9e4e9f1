"""Layers that read sequences: recurrent ones, attention and Transformers."""
