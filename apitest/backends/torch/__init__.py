"""The reference: a program's torch rules."""
