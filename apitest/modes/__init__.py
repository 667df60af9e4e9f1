"""The checks that the rows of `MODES` name. Each has `check(trial) -> Checked`."""
