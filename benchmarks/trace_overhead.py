"""Times a ResNet-18 training step with and without tracing, in turn, and prints the ratio of the medians."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import paddle

from apitest.cases.tracing import trace

ROUNDS = 9
MOST_OVERHEAD = 0.2

model = paddle.vision.models.resnet18(num_classes=10)
optimizer = paddle.optimizer.Momentum(parameters=model.parameters())
# Small images make the step short, and so the overhead as visible as it gets.
images, labels = paddle.randn([4, 3, 32, 32]), paddle.randint(0, 10, [4])


def timed_step() -> float:
    started = time.perf_counter()
    paddle.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    optimizer.clear_grad()
    return time.perf_counter() - started


timed_step()
plain, traced = [], []
with tempfile.TemporaryDirectory() as folder:
    for number in range(ROUNDS):
        plain.append(timed_step())
        # A new file each time, so that every traced step also writes all its cases.
        with trace(Path(folder, f"{number}.txt")):
            traced.append(timed_step())
ratio = statistics.median(traced) / statistics.median(plain)
print(f"a step takes {statistics.median(plain) * 1e3:.0f} ms, and {ratio:.2f} times that when traced")
sys.exit(ratio > 1 + MOST_OVERHEAD)
