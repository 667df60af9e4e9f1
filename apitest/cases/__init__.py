"""Cases: the model, its one-line syntax, and the files that hold it."""
