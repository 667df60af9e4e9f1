"""A tensor's attributes, casts and derivatives."""
