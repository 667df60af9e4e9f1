"""Messages for the user. Standard output is kept for data."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
