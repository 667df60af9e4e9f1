"""Finding the first build on which a case fails."""
