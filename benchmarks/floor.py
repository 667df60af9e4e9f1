"""The least that accuracy mode could cost: Paddle and torch, forward and backward, and one comparison. Nothing else.

Run as `floor.py small|large COUNT`. `speed.py` times it beside `apitest run` on the same cases.
"""

import itertools
import os
import random
import sys
from collections.abc import Iterator
from typing import NamedTuple

# The APIs that have one name and one meaning in both frameworks, with their number of operands.
APIS = dict.fromkeys(("abs", "atan", "cos", "erf", "exp", "mean", "sin", "square", "sum", "tanh"), 1)
APIS |= dict.fromkeys(("add", "maximum", "minimum", "multiply", "subtract"), 2)


class Call(NamedTuple):
    api: str
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        operand = f'Tensor({list(self.shape)},"{self.dtype}"), '
        return f"paddle.{self.api}({operand * APIS[self.api]})"


def calls(size: str, count: int) -> list[Call]:
    """Small ones have up to four axes of up to 12 elements, and large ones 1 to 4 million elements."""
    return list(itertools.islice(_distinct_calls(size), count))


def _distinct_calls(size: str) -> Iterator[Call]:
    chance, seen = random.Random(size), set()
    ranks, lengths = ((1, 2, 3, 4), range(1, 13)) if size == "small" else ((2,), range(1024, 2049))
    while True:
        shape = tuple(chance.choices(lengths, k=chance.choice(ranks)))
        call = Call(chance.choice(list(APIS)), shape, chance.choice(("float32", "float64")))
        if call not in seen:
            seen.add(call)
            yield call


def count_disagreements(work: list[Call]) -> int:
    os.environ["OMP_NUM_THREADS"] = "1"
    import numpy as np
    import paddle
    import torch

    generator, disagreements = np.random.default_rng(1), 0
    for api, shape, dtype in work:
        kind = np.float32 if dtype == "float32" else np.float64
        values = [generator.random(shape, kind) - 0.5 for _ in range(APIS[api])]
        ours = [paddle.to_tensor(array, stop_gradient=False) for array in values]
        theirs = [torch.from_numpy(array).requires_grad_() for array in values]
        actual, expected = getattr(paddle, api)(*ours), getattr(torch, api)(*theirs)
        cotangent = np.asarray(generator.random(actual.shape, kind))
        pairs = zip(
            [actual, *paddle.grad(actual, ours, paddle.to_tensor(cotangent))],
            [expected.detach(), *torch.autograd.grad(expected, theirs, torch.from_numpy(cotangent))],
            strict=True,
        )
        disagreements += any(not np.allclose(left.numpy(), right.numpy(), 1e-4, 1e-3) for left, right in pairs)
    return disagreements


if __name__ == "__main__":
    print(f"{count_disagreements(calls(sys.argv[1], int(sys.argv[2])))} disagreements")
