"""What tracing costs a ResNet-18 training step, and whether its memory grows with the number of steps.

Plain and traced steps are timed in turn, and the ratios are those of the medians.
"""

import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import paddle

from apitest.cases.tracing import trace

ROUNDS = 9
MOST_FOR_CALLS, MOST_FOR_PROGRAMS = 1.2, 1.5
FEW_STEPS, MOST_GROWTH = 3, 1.1

model = paddle.vision.models.resnet18(num_classes=10)
optimizer = paddle.optimizer.Momentum(parameters=model.parameters())


def timed_step() -> float:
    started = time.process_time()
    # Small images make the step short, and so the overhead as visible as it gets.
    images, labels = paddle.randn([4, 3, 32, 32]), paddle.randint(0, 10, [4])
    paddle.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    optimizer.clear_grad()
    return time.process_time() - started


@contextmanager
def new_trace(**options: bool) -> Iterator[Path]:
    """So that its first step writes all its cases."""
    with tempfile.TemporaryDirectory() as folder, trace(path := Path(folder, "trace.txt"), **options):
        yield path


def memory_for(steps: int) -> tuple[int, int, int]:
    """The peaks of Python's objects and of Paddle's tensors, and the bytes of the case file."""
    with new_trace(programs=True) as path:
        paddle.base.core.host_memory_stat_reset_peak_value("Allocated", 0)
        tracemalloc.start()
        for _ in range(steps):
            timed_step()
        objects = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return objects, paddle.base.core.host_memory_stat_peak_value("Allocated", 0), path.stat().st_size


timed_step()
plain, calls, first, later = [], [], [], []
for _ in range(ROUNDS):
    plain.append(timed_step())
    with new_trace():
        calls.append(timed_step())
    with new_trace(programs=True):
        first.append(timed_step())
        later.append(timed_step())
step = statistics.median(plain)
for_calls, for_first, for_later = (statistics.median(times) / step for times in (calls, first, later))
print(f"a step takes {step * 1e3:.0f} ms, and {for_calls:.2f} times that when its calls are traced")
print(f"with --programs, the first step takes {for_first:.2f} times that, and a later one {for_later:.2f}")

growths = []
sizes = zip(("Python objects", "tensors", "case file"), memory_for(FEW_STEPS), memory_for(10 * FEW_STEPS), strict=True)
for title, few, many in sizes:
    growths.append(many / few)
    print(f"{title}: {few / 1024:,.0f} KiB for {FEW_STEPS} steps, {many / few:.2f} times that for {10 * FEW_STEPS}")
sys.exit(for_calls > MOST_FOR_CALLS or max(for_first, for_later) > MOST_FOR_PROGRAMS or max(growths) > MOST_GROWTH)
