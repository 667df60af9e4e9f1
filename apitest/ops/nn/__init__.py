"""Activations, fully connected layers, embeddings and parameter utilities."""
