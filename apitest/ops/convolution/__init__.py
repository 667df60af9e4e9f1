"""Convolutions and patches."""
