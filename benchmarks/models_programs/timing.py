"""What the four programs share: they train for as many steps as their argument says, and tell how long one took."""

import statistics
import sys
import time
from collections.abc import Callable


def train(step: Callable[[], object]) -> None:
    seconds = []
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 2):
        started = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - started)
    print(f"seconds a step: {statistics.median_low(seconds)}")
