"""A tensor's attributes."""
