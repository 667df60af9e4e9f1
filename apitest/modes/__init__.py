"""A mode pairs a subject backend with a reference and a check. Each file has `check(trial) -> Verdict`."""
