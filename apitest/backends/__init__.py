"""The ways to execute a program. Each hands `interpreter.py` a framework, and gives an `Outcome`."""
