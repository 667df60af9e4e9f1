"""Grouping by cause. The messages and stacks are those of real Paddle releases."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apitest.core.status import Stage
from apitest.ops.registry import family_of
from apitest.results.causes import cause_of
from apitest.results.known import matches
from tests.command_line import make_run, result, unary
from tests.reporting import command, groups_of

REDUCE = "ValueError: (InvalidArgument) Tensor need be reduced must not empty. [Hint: Expected input.numel() > 0, but received input.numel():0 <= 0:0.] (at /paddle/paddle/phi/kernels/funcs/reduce_function.h:1360)"
NO_MEMORY = (
    "RuntimeError: (PreconditionNotMet) Tensor holds no memory. (at /paddle/paddle/phi/core/dense_tensor_impl.cc:43)"
)
WRONG = "output: 3 of 12 elements are wrong; worst at [0, 2]: got 1.5, expected 2.5e-07 ± 1.2e-07"


def raised(api, message, status="paddle_error", stage=Stage.FORWARD):
    return result(unary(api), status, message=message, stage=stage)


def wrong(api, message=WRONG, stage=Stage.FORWARD):
    return raised(api, message, "mismatch", stage)


def crashed(api, *frames):
    stack = "".join(f"{number}   void {frame}<float>(long)\n" for number, frame in enumerate(frames))
    return replace(raised(api, f"SIGSEGV in {frames[-1]}" if frames else "SIGSEGV", "crash"), detail=stack)


@pytest.mark.parametrize(
    ("left", "right", "is_same"),
    [
        (wrong("add"), wrong("Tensor.__radd__", "output: 1,024 of 2,048 elements are wrong; worst: got -3, expected 4"), True),
        (wrong("add"), wrong("Tensor.add_", f"with transposed inputs: {WRONG}"), True),
        (crashed("add"), raised("add", "SIGABRT", "crash"), True),
        (crashed("add"), raised("add", "SIGFPE", "crash"), False),
        (crashed("add"), raised("subtract", "SIGABRT", "crash"), False),
        (wrong("add"), wrong("subtract"), False),
        (wrong("add"), wrong("sparse.add"), False),
        (wrong("add"), wrong("add", stage=Stage.BACKWARD), False),
        (wrong("add"), wrong("add", "output: shape is [3], expected [3, 1]"), False),
        (wrong("add"), wrong("add", WRONG.replace("1.5", "nan")), False),
        (wrong("topk", WRONG.replace("output", "output 1")), wrong("topk", WRONG.replace("output", "output 2")), False),
        (wrong("exp", f"with special values (nan): {WRONG}"), wrong("exp", f"with special values (huge): {WRONG}"), False),
        (raised("mean", REDUCE), raised("amax", REDUCE.replace("1360", "1371").replace("/paddle/paddle", "../paddle")), True),
        (raised("einsum", NO_MEMORY), raised("diag", NO_MEMORY), False),
        (crashed("matmul", "phi::MatmulKernel", "mkl_sgemv"), crashed("linear", "phi::MatmulKernel", "mkl_dgemm"), True),
        (crashed("conv2d", "phi::ConvKernel", "phi::funcs::Transpose"), crashed("kthvalue", "phi::KthvalueKernel", "phi::funcs::Transpose"), False),
        (crashed("conv2d", "phi::ConvKernel", "phi::funcs::Transpose"), crashed("conv2d", "phi::ConvKernel", "phi::funcs::im2col"), False),
        (crashed("sparse.sin", "egr::Grad", "egr::RunBackward"), crashed("sparse.abs", "egr::Grad", "egr::RunBackward"), True),
        (crashed("lerp", "egr::RunBackward", "LerpGradNode"), crashed("tile", "egr::RunBackward", "TileGradNode"), False),
        (crashed("lerp"), crashed("tile"), False),
        (crashed("lerp", "memcpy"), crashed("tile", "memcpy"), False),
    ],
)  # fmt: skip
def test_what_is_one_cause(left, right, is_same):
    assert (cause_of(left) == cause_of(right)) is is_same


def test_families():
    assert {family_of(f"paddle.nn.functional.conv{rank}d_transpose") for rank in (1, 2, 3)} == {"conv_transpose"}
    assert family_of("paddle.Tensor.__rshift__") == "bitwise_right_shift"
    assert family_of("paddle.Tensor.__getitem__") != family_of("paddle.Tensor.__setitem__")


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([REDUCE, WRONG, "with a b: ", "gradient of x:", *"[]*?(): \n1-"]), max_size=8).map("".join)
)
def test_a_message_matches_the_pattern_of_its_cause(message):
    assert matches(cause_of(wrong("add", message)).pattern, message)


def call(length, dtype="float32", extra=""):
    return f'paddle.where(Tensor([{length}],"{dtype}"), {extra})'


@pytest.mark.parametrize(
    ("failing", "variation", "words"),
    [
        ([call(n, "float16") for n in (30, 4, 100)], "plain", "only float16 (passing cases: 0 of 60)"),
        ([call("0, 3"), call(0, "float64"), call("2, 0")], "plain", "only 0-size (passing cases: 0 of 60)"),
        ([call(3), call(4, "float64"), call(5)], "strided", "only strided (passing cases: 0 of 60)"),
        ([call(n, "float64", "0.1, ") for n in range(1, 9)], "plain", "only float64, with a float argument (passing cases: 0 of 60)"),
        ([call(77), call(78, "float64"), call(79, "float32", "0.5, ")], "plain", None),
    ],
)  # fmt: skip
def test_a_group_says_what_passing_cases_lack(tmp_path, failing, variation, words):
    kinds = [("float32", ""), ("float64", ""), ("float32", "0.1, ")]
    passing = [result(call(n, *kind), "pass") for n in range(1, 21) for kind in kinds]
    findings = [replace(result(case, "mismatch", message=WRONG), variation=variation) for case in failing]
    (group,) = groups_of(make_run(tmp_path, passing + findings))
    assert group.contrasts == ([words] if words else [])


def test_a_large_group_keeps_its_count_and_its_smallest_case(tmp_path):
    run = make_run(tmp_path, [result(unary("abs", n), "mismatch", message=WRONG) for n in range(900, 6, -1)])
    (group,) = groups_of(run)
    assert (group.count, group.examples[0].result.case) == (894, unary("abs", 7))
    assert len(group.examples) < group.count
    printed = command("report", run).stdout
    assert f"{group.examples[0].result.id}  {unary('abs', 7)}" in printed
    assert "894 findings in 1 group" in printed


def test_report_is_a_gate_only_when_asked(tmp_path):
    red = make_run(tmp_path / "red", [wrong("abs")])
    shard = make_run(tmp_path / "shard", [result(unary("abs"), "pass")], parts={"accuracy 1/2": True})
    assert [command("report", *words).returncode for words in ([red], [red, "--gate"], [shard, "--gate"])] == [0, 1, 3]
    assert "missing shard: accuracy 2/2" in command("report", shard).stdout
    unchecked = make_run(tmp_path / "none", [result(unary("abs"), "unsupported")])
    assert "No findings, but no case could be checked" in command("report", unchecked).stdout
