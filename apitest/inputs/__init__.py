"""Input constraints."""
