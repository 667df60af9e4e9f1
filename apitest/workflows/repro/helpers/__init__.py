"""The functions that only reproducer scripts need. `copying.py` puts those into a script that it calls.

They use nothing but NumPy, Paddle and torch. Comments are not copied, so a docstring says what a reader must know.
"""


def uses(feature: str) -> bool:
    """A script keeps an `if` that starts with `uses(...)` only if its case has that one of `Plan.features`."""
    return True
