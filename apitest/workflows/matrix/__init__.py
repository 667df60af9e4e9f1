"""The cells of `matrix.yaml`: planning them, running them, and the nightly."""
