"""One file for each way to execute a call. Each has `run(draw, ...) -> Outcome`."""
