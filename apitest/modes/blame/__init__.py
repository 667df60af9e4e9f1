"""Reducing steps that fail to the fewest that still do, and naming the pass or library that is at fault."""
