"""Paddle builds: how `matrix.yaml` names them, and the environments in which they run."""
