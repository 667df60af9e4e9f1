"""`apitest convert` prints a script that stands alone and computes what the rule does."""

import builtins
import dis
import subprocess
import sys
from pathlib import Path
from types import CodeType

import numpy as np
import pytest
import torch

import apitest.cases
from apitest.backends.torch import reference
from apitest.backends.torch.reference import to_leaf, to_tensor
from apitest.core.errors import UsageError
from apitest.core.outcome import flatten
from apitest.core.program import DtypeSpec, PlaceSpec, map_leaves
from apitest.ops.operand import Operand
from apitest.ops.registry import op_for
from apitest.ops.rules import RULES
from apitest.paddle2torch import convert, has_rule
from apitest.paddle2torch.converter import load_rules
from apitest.paddle2torch.source import Source
from apitest.workflows.convert import script_for
from tests.command_line import ROOT
from tests.command_line import apitest as command
from tests.support import draw_of

SMOKE = Path(apitest.cases.__file__).parent / "suites" / "smoke"
CASES_A_FAMILY = 4


def spread_of_smoke_cases():
    for path in sorted(set(SMOKE.glob("*.txt")) - set(SMOKE.glob("objects_*"))):
        first = {}
        for line in path.read_text().splitlines():
            if line.startswith("paddle.") and has_rule(api := line.partition("(")[0]):
                first.setdefault(api, line)
        for api in list(first)[:: max(len(first) // CASES_A_FAMILY, 1)]:
            yield pytest.param(first[api], id=f"{path.stem}-{api}")


def execute(script):
    namespace = {"print": lambda value: None}
    exec(compile(script, "script", "exec"), namespace)
    return namespace


def assert_script_follows_rule(text):
    script, draw = script_for(text), draw_of(text)
    assert "import apitest" not in script
    assert "from apitest" not in script
    preparation, _, call = script.partition("\nresult = " if "\nresult = " in script else "\nresult_ = ")
    namespace = execute(preparation)

    def argument(value):
        if isinstance(value, Operand):
            tensor = namespace[f"tensor{draw.operands.index(value) + 1}"].clone()
            assert (tensor.shape, tensor.dtype) == (value.shape, to_tensor(value.values).dtype)
            if value.is_fixed or value.size <= 64:
                np.testing.assert_array_equal(to_leaf(tensor), value.values)
            return tensor
        return value.name if isinstance(value, DtypeSpec) else "cpu" if isinstance(value, PlaceSpec) else value

    args, kwargs = map_leaves(draw.arguments, argument)
    torch.manual_seed(0)
    try:
        expected = convert(draw.api)(*args, **kwargs)
    except NotImplementedError:
        pytest.skip("torch has no kernel for this dtype")
    torch.manual_seed(0)
    actual = eval(call.partition("\n")[0], namespace)
    for got, want in zip(flatten(actual, torch.Tensor), flatten(expected, torch.Tensor), strict=True):
        if op_for(draw.api).output == "uninitialised":
            assert got.shape == want.shape
        else:
            np.testing.assert_array_equal(to_leaf(got), to_leaf(want), strict=True)


@pytest.mark.parametrize("text", list(spread_of_smoke_cases()))
def test_script_computes_what_the_rule_does(text):
    assert_script_follows_rule(text)


@pytest.mark.parametrize(
    "text",
    [
        'paddle.Tensor.tril_(Tensor([3, 3],"float32"), )',
        'paddle.Tensor.reshape_(Tensor([2, 3],"float32"), list[-1,], )',
        'paddle.cumsum_(Tensor([4],"int32"), 0, )',
        'paddle.remainder_(Tensor([4],"float32"), Tensor([4],"float32"), )',
        'paddle.Tensor.equal_(Tensor([4],"int32"), Tensor([4],"int32"), )',
        'paddle.scale(Tensor([4],"float32"), 2.0, 1.0, True, "relu", )',
        'paddle.concat(tensors=list[Tensor([2],"bfloat16"),], dim=0, name="n", out=Tensor([2],"bfloat16"), )',
        "paddle.zeros(2, 3, dtype=Dtype(int32), device=Place(cpu), )",
        'paddle.full_like(Tensor([2, 0],"complex64"), complex(nan,-math.inf), )',
        'paddle.Tensor.__getitem__(Tensor([3, 4],"complex128"), tuple(Ellipsis,slice(None,None,2),), )',
        'paddle.linalg.cholesky(Tensor([12, 12],"float64"), )',
    ],
)
def test_script_keeps_paddles_calling_conventions(text):
    assert_script_follows_rule(text)


@pytest.mark.parametrize(
    "text",
    [
        'paddle.exp(paddle.abs(Tensor([2],"float32"), ), )',
        'x = Tensor([4, 2],"float32"); y = paddle.t(x, ); z = paddle.gather(y, Tensor([3],"int64"), ); tuple(y,z,)',
        'x = Tensor([4, 2],"int32"); y = paddle.unbind(x, ); paddle.Tensor.zero_(y[1], ); paddle.sum(x, )',
        'x = Tensor([4, 2],"int32"); y = paddle.split(x, 2, ); paddle.Tensor.zero_(y[1], ); tuple(x,y,)',
        'x = Tensor([4, 2],"int32"); paddle.reshape_(x, list[8,], ); paddle.cumsum(x, 0, )',
    ],
)
def test_a_script_of_steps_computes_what_the_reference_does(text):
    actual = flatten(execute(script_for(text))["result"], torch.Tensor)
    expected = reference.run(draw_of(text)).outputs
    for got, want in zip(actual, expected[: len(actual)], strict=True):
        np.testing.assert_array_equal(to_leaf(got), want, strict=True)


def global_names(code):
    yield from (item.argval for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def test_all_the_rules_fit_in_one_namespace_with_nothing_missing():
    load_rules()
    source = Source()
    expressions = [source.expression(function) for function in RULES.values()]
    script = "\n".join([*source.text(), *expressions])
    defined = {*execute(script), *vars(builtins)}
    assert set(global_names(compile(script, "script", "exec"))) <= defined


def test_a_rename_is_just_the_torch_call():
    script = script_for('paddle.clone(x=Tensor([2],"float32"), )')
    assert "result = torch.clone(tensor1)" in script
    assert "def " not in script


def test_a_large_tensor_is_random_within_its_range():
    text = 'paddle.clone(Tensor([300, 300],"int32"), )'
    script = script_for(text)
    assert len(script) < 500
    tensor, values = execute(script)["tensor1"], draw_of(text).operands[0].values
    assert (tensor.min(), tensor.max()) == (values.min(), values.max())


@pytest.mark.parametrize("string", ["'); raise SystemExit #", "coding: rot13", "a\\", "\u2028raise SystemExit"])
def test_a_string_stays_text(string):
    script = script_for(f'paddle.is_tensor("{string}", )')
    assert repr(string) in script
    assert execute(script.encode())["result"] is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paddle.abs(", "cannot be read"),
        ('paddle.save(Tensor([2],"float32"), "file", )', "not a tensor API"),
        ("paddle.no_such_api(1, )", "no torch rule"),
        ('paddle.flip(Tensor([2],"float32"), 0, colour=1, )', "does not take"),
        ('paddle.flip(Tensor([2],"float32"), )', "these arguments"),
        ('paddle.index_select(Tensor([0],"float32"), Tensor([2],"int64"), )', "no meaning"),
        ('paddle.clone(Tensor([100000, 100000],"float32"), )', "smaller shapes"),
        ("y = paddle.no_such_api(1, ); paddle.exp(y, )", "no torch rule for paddle.no_such_api"),
    ],
)
def test_a_case_that_cannot_be_converted_is_a_usage_error(text, message):
    with pytest.raises(UsageError, match=message):
        script_for(text)


def python_without(module, code):
    program = f"import sys; sys.modules[{module!r}] = None\n{code}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT, timeout=300)


def run_convert(text):
    return f"from apitest.cli.app import main; sys.argv[1:] = ['convert', {text!r}]; main()"


def test_the_command_needs_no_paddle_and_its_script_no_apitest():
    converted = python_without("paddle", run_convert('paddle.arange(1, 6, 2, "int32", )'))
    assert converted.returncode == 0, converted.stderr
    assert python_without("apitest", converted.stdout).stdout == "tensor([1, 3, 5], dtype=torch.int32)\n"


def test_exit_statuses():
    assert command("convert", "paddle.abs(").returncode == 2
    without_torch = python_without("torch", run_convert("paddle.eye(2, )"))
    assert without_torch.returncode == 3
    assert "needs torch" in without_torch.stderr
