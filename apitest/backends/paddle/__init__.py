"""Paddle's own ways to run a program: eagerly, and as graphs."""
