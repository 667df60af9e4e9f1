"""Input constraints and comparison policies, one file for each operator family. Every file here is loaded."""
