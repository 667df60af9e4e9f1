"""The Steps form of a case: its canonical text, its limits, and the lines that keep their old meaning."""

import pytest

from apitest.cases.names import tensor_methods, why_refused
from apitest.cases.parser import ParseError, parse_case, parse_line
from apitest.cases.printer import format_case
from apitest.cases.sources import open_sources, read_cases
from apitest.cases.steps import MAX_STEPS
from apitest.core.program import Call

X = 'x = Tensor([4, 8],"float32"); '


@pytest.mark.parametrize(
    "text",
    [
        f"{X}y = paddle.nn.functional.sigmoid(x, ); z = paddle.pow(y, 2.0, ); tuple(y,z,)",
        f"{X}parts = paddle.split(x, 2, ); parts[-1].sum(axis=0, ).abs()",
        f'{X}x = x.astype("float64", ); list[x,paddle.abs(x, ),]',
        'paddle.abs(paddle.sin(Tensor([2],"float32"), ), )',
        'tuple(paddle.abs(Tensor([2],"float32"), ),)',
    ],
)
def test_canonical_text_is_kept(text):
    assert format_case(parse_case(text)) == text


def test_spacing_comments_and_a_last_semicolon_do_not_count():
    (case,) = parse_line('x=Tensor([4,8], "float32") ;y = x.abs( ) ;  paddle.exp(y);  # why')
    assert format_case(case) == f"{X}y = x.abs(); paddle.exp(y, )"
    assert (case.api, [call.api for call in case.calls]) == ("paddle.exp", ["paddle.Tensor.abs", "paddle.exp"])


def test_glued_calls_are_still_separate_cases():
    cases = list(parse_line('paddle.abs(Tensor([2],"float32"), ); paddle.sin(Tensor([2],"float32"), )'))
    assert [(type(case), case.api) for case in cases] == [(Call, "paddle.abs"), (Call, "paddle.sin")]


@pytest.mark.parametrize(
    ("rest", "at", "cause"),
    [
        ("paddle.abs(y, )", "y", "'y' is not defined"),
        ("y.abs()", "y", "'y' is not defined"),
        ("y = paddle.abs(y, )", "y,", "'y' is not defined"),
        ("x.register_hook(x, )", "register_hook", "not one of the tensor methods"),
        ("x.__class__()", "__class__", "not one of the tensor methods"),
        ('x.numpy().tofile("f", )', "tofile", "not one of the tensor methods"),
        ('paddle.save(x, "f", )', "paddle.save", "not a tensor API"),
        ("x(1, )", "(1", "cannot be called"),
        ("x[1:2]", ":", "expected ']'"),
        ("paddle = x.abs()", "paddle", "word of the syntax"),
        ("y = 3; x.abs()", "3", "a step is a tensor"),
        ("y = x.abs() y.abs()", "y.abs", "expected ';'"),
    ],
)
def test_a_mistake_is_named_with_its_column(rest, at, cause):
    with pytest.raises(ParseError, match=cause) as caught:
        parse_case(X + rest)
    assert (X + rest)[caught.value.column - 1 :].startswith(at)


def test_steps_without_a_call_check_nothing():
    with pytest.raises(ParseError, match="nothing to check"):
        parse_case(f"{X}tuple(x,)")


def test_the_limit_on_steps():
    most = X + "x = x.abs(); " * (MAX_STEPS - 1)
    assert len(parse_case(most).steps) == MAX_STEPS >= 5000
    with pytest.raises(ParseError, match="at most 10,000 steps") as caught:
        parse_case(f"{most}x")
    assert caught.value.column == len(most) + 1


@pytest.mark.parametrize("rest", ["x = tuple(x,x,); " * 40, "x = tuple(x,); " * 40, "x" + ".abs()" * 5000 + "; "])
def test_names_and_chains_cannot_make_a_value_huge(rest):
    with pytest.raises(ParseError, match=r"at most|nested"):
        parse_case(f"{X}{rest}paddle.abs(x, )")


def test_the_listed_methods_are_those_that_core_checks():
    with open_sources(["core"]) as files:
        apis = {case.api for case in read_cases(file for file in files if "Tensor" in file.label)}
    assert {api.rpartition(".")[2] for api in apis} <= tensor_methods()
    assert not any(why_refused(f"paddle.Tensor.{method}") for method in tensor_methods())
