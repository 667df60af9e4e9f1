"""All that is known about each API, in one folder for each family."""
