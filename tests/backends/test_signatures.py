"""Each rule takes its arguments as the installed Paddle does, and a form that a build lacks is no finding."""

import inspect

import pytest

from apitest.backends.paddle.functions import resolve
from apitest.cases.classes import is_property, kind_of
from apitest.cases.names import FILE_KEYWORDS
from apitest.core.outcome import Failure
from apitest.ops.rules import RULES
from apitest.paddle2torch.converter import load_rules
from tests.support import check

load_rules()
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def documented_parameters(name):
    try:
        parameters = list(inspect.signature(resolve(f"paddle.{name}")).parameters.values())
    except (Failure, ValueError):
        return None
    # A few APIs, such as gather, have two unrelated signatures, and their rules choose between them as they do.
    own = inspect.signature(RULES[name]).parameters.values()
    is_variadic = any(parameter.kind in VARIADIC for parameter in (*parameters, *own))
    return None if is_variadic or is_property(f"paddle.{name}") else parameters


def comparable(parameters):
    while parameters and parameters[-1].name in ("name", "out"):
        parameters = parameters[:-1]
    return [parameter for parameter in parameters if parameter.name not in ("out", *FILE_KEYWORDS)]


# Operators are only ever called by position.
NAMES = [name for name in sorted(RULES) if not name.endswith("__") and documented_parameters(name) is not None]


@pytest.mark.parametrize("name", NAMES)
def test_rule_has_paddles_parameters_and_defaults(name):
    theirs = comparable(documented_parameters(name))
    ours = {parameter.name: parameter for parameter in inspect.signature(RULES[name]).parameters.values()}
    first = 1 if theirs and theirs[0].name == "self" else 0
    positional = [parameter for parameter in theirs if parameter.kind is not parameter.KEYWORD_ONLY]
    expected_order = [parameter.name for parameter in comparable(positional)][first:]
    assert [name for name in ours if name != "out"][first : first + len(expected_order)] == expected_order
    for parameter in theirs[first:]:
        if parameter.name == "name":
            continue
        assert parameter.name in ours
        if parameter.name == "data_format" and kind_of(f"paddle.{name}"):
            # One reference serves a layer's 1-D to 3-D forms. The suite `objects` runs each with its own default.
            continue
        if isinstance(parameter.default, (bool, int, float, str, type(None))):
            assert ours[parameter.name].default == parameter.default, parameter.name


@pytest.mark.parametrize(
    ("case", "kernel"),
    [
        ('paddle.expand(Tensor([1, 3],"float32"), 6, 3, )', "expand"),
        ('paddle.transpose(Tensor([2, 3],"float32"), 0, 1, )', "transpose"),
    ],
)
@pytest.mark.parametrize("mode", ["accuracy", "static"])
def test_a_failure_in_a_form_that_the_build_offers_through_a_decorator_is_no_missing_signature(monkeypatch, case, kernel, mode):  # fmt: skip
    def fail(*args):
        raise TypeError("(InvalidType) argument (position 2) must be list, but got int")

    monkeypatch.setattr(f"paddle._C_ops.{kernel}", fail)
    assert check(case, mode=mode).status != "unsupported"


@pytest.mark.parametrize("mode", ["accuracy", "static"])
def test_a_form_that_the_build_lacks_is_unsupported_and_a_meaningless_one_invalid(monkeypatch, mode):
    def ones(shape, dtype=None, name=None):
        raise NotImplementedError

    ones.__module__ = "paddle.tensor.creation"
    monkeypatch.setattr("paddle.ones", ones)
    assert check('paddle.ones(2, 3, 1, dtype="float64", )', mode=mode).status == "unsupported"
    assert check('paddle.ones(list[2,], "float64", dtype="float64", )', mode=mode).status == "invalid"
