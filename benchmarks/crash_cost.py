"""What one crash costs on the CPU, confirmation included: the same batches with and without a real segfault in each."""

import argparse
import sys
import time

import psutil

from apitest.core.settings import Capacity, Settings
from apitest.core.status import Status
from apitest.engine.job import Job
from apitest.engine.pool import Pool, open_pool

MOST_SECONDS = 0.3
# Paddle 3.3.1 dies of this.
SEGFAULT = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
SOUND = [f'paddle.tanh(Tensor([{length}],"float32"), )' for length in range(1, 21)]


def cpu_seconds() -> float:
    """Of this process and all that it has started, living or not."""
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (me, *me.children(recursive=True)))


def timed(pool: Pool, texts: list[str], batches: int) -> tuple[float, float, int]:
    """Seconds by the clock and of CPU time, and the number of confirmed crashes."""
    batch = [Job(text, text.partition("(")[0], "plain", 1, 30) for text in texts]
    started, busy = time.perf_counter(), cpu_seconds()
    results = [result for _, found in pool.run([batch] * batches) for result in found]
    crashes = sum(result.status is Status.CRASH and result.confirmed for result in results)
    return time.perf_counter() - started, cpu_seconds() - busy, crashes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crashes", type=int, default=30)
    parser.add_argument("--case", default=SEGFAULT, help="a case that crashes the installed Paddle")
    arguments = parser.parse_args()
    count = arguments.crashes
    with open_pool(Settings(), Capacity(workers=1), count) as pool:
        timed(pool, SOUND, 1)
        clean = timed(pool, SOUND, count)
        crashing = timed(pool, [*SOUND[:10], arguments.case, *SOUND[10:]], count)
    if crashing[2] != count:
        sys.exit("the case does not crash this Paddle every time; give one that does with --case")
    clock, cpu = ((crashing[kind] - clean[kind]) / count for kind in (0, 1))
    print(f"a crash costs {clock:.3f} s ({cpu:.3f} s of CPU time); a sound case, {clean[0] / count / len(SOUND):.4f} s")
    sys.exit(clock > MOST_SECONDS)


if __name__ == "__main__":
    main()
