"""Deciding whether one outcome agrees with another. `docs/oracle.md` explains the method."""
