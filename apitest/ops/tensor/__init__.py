"""A tensor's attributes and derivatives."""
