"""Files, signals and processes: what any command needs of the machine."""
