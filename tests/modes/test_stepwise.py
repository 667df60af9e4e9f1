"""Long programs, and steps that jump after a rounded one: no false mismatch, and no fault let through."""

import paddle
import pytest

from apitest.backends.torch import reference
from tests.support import assert_status

CONV = 'paddle.nn.functional.conv2d(x, Tensor([16, 16, 3, 3],"float32",persistable=True), padding=1, )'
DEEP = 'x = Tensor([2, 16, 8, 8],"float32"); ' + f"x = paddle.nn.functional.relu({CONV}, ); " * 10 + "paddle.sin(x, )"
# The products are equal but for their rounding, which then decides every comparison.
TIES = (
    'x = Tensor([16, 300],"float32"); w = Tensor([300, 32],"float32",persistable=True); y = paddle.matmul(x, w, ); '
    "z = paddle.matmul(paddle.flip(x, 1, ), paddle.flip(w, 0, ), ); "
)
JUMPS = [
    "paddle.where(paddle.greater_than(y, z, ), y, paddle.exp(paddle.tanh(z, ), ), )",
    "paddle.argsort(paddle.concat(list[y,z,], 1, ), 1, )",
    "t = paddle.topk(paddle.concat(list[y,z,], 1, ), 5, ); t[1]",
    "paddle.sign(paddle.subtract(y, z, ), )",
]


def test_a_long_program_needs_no_run_of_the_whole(monkeypatch):
    monkeypatch.setattr(reference, "run", None)
    assert_status(DEEP, "pass")


@pytest.mark.parametrize(
    "fault",
    [lambda real, x: real(x) * 1.0001, lambda real, x: real(x) + 1e-3 * (x - x.detach())],
    ids=["value", "gradient"],
)
def test_a_small_fault_in_a_long_program_is_found_at_its_first_step(plant, fault):
    plant("paddle.nn.functional.relu", fault)
    found = assert_status(DEEP, "mismatch")
    assert (found.api, found.reduction.step) == ("paddle.nn.functional.relu", 1)


@pytest.mark.parametrize("mode", ["accuracy", "inference", "onednn"])
@pytest.mark.parametrize("jump", JUMPS)
def test_rounding_before_a_jump_is_no_mismatch(jump, mode):
    assert_status(TIES + jump, "pass", mode=mode)


def test_a_jump_that_is_wrong_in_a_graph_is_a_mismatch(plant):
    plant("paddle.sign", lambda real, x: real(x) if paddle.in_dynamic_mode() else -real(x))
    assert assert_status(TIES + "paddle.sign(y, )", "mismatch", mode="inference").api == "paddle.sign"
