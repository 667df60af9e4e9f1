"""Reshaping, joining, splitting, repeating and padding."""
