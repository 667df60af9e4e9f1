import pytest

from tests.support import assert_status

X, RATE = 'Tensor([4, 3],"float32")', 'Tensor([1],"float32")'
MOMENTUM = f'paddle._C_ops.momentum_({X}, {X}, {X}, {RATE}, None, 0.9, False, "", 0.0, False, 1.0, )'
RADAM = f"paddle._C_ops.radam_({X}, {X}, {RATE}, {X}, {X}, {X}, {X}, {X}, None, 0.8, 0.9, 0.01, False, )"


@pytest.mark.parametrize("mode", ["accuracy", "paddle-only", "stable"])
def test_an_operator_may_write_to_its_state(mode):
    assert_status(MOMENTUM, "pass", mode=mode)


def test_a_graph_declines_it():
    assert_status(MOMENTUM, "unsupported", mode="to-static")


def test_one_without_a_rule_may_write_to_its_state_too():
    assert_status(RADAM, "no_reference")


@pytest.mark.parametrize("position", [1, 2], ids=["gradient", "velocity"])
def test_a_further_write_is_a_finding(position, plant):
    def momentum(real, *args):
        result = real(*args)
        args[position].scale_(1.01)
        return result

    plant("paddle._C_ops.momentum_", momentum)
    assert_status(MOMENTUM, "mismatch")
