"""The findings of objects: one cause is one group, and known.yaml can accept just that one."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from apitest.cases.parser import parse_case
from apitest.core.reason import Kind, Reason
from apitest.core.status import Stage
from apitest.results.causes import cause_of
from apitest.results.groups import group_id
from apitest.results.known import Entry, load_known, matches
from apitest.workflows.known import accept
from tests.command_line import make_run, result

LAYER = 'paddle.nn.BatchNorm1D(3, )(Tensor([2, 3],"float32"), )'
ADAM = 'paddle.optimizer.Adam(0.1, parameters=list[Tensor([3],"float32"),], )'
COSINE = "paddle.optimizer.lr.CosineAnnealingDecay(0.1, 10, )"
BETA = "paddle.distribution.Beta(0.5, 2.0, )"
TRAINING = 'x = Tensor([3],"float32"); o = paddle.optimizer.{}(0.1, parameters=list[x,], ); o.step(); x.clone()'
WRITING = 'x = Tensor([3, 1],"float32"); y = x.abs(); v = y.{}(); {}(); tuple(y,v,)'


def found(case, observation="output"):
    reason = Reason(Kind.VALUES, observation=observation, count=1, total=3)
    stage = Stage.BACKWARD if observation.startswith("gradient") else Stage.FORWARD
    return replace(result(case, "mismatch", stage=stage, reason=reason), api=parse_case(case).api)


GROUPS = [
    [found(LAYER, f"{call} output") for call in ("first", "second", "eval", "restored")],
    [found(LAYER, f"{name} afterwards") for name in ("layer._mean", "restored._variance")],
    [found(LAYER, f"gradient of {name}") for name in ("layer.weight", "first_input")],
    [found(LAYER, f"second derivative for {name}") for name in ("layer.weight", "cotangent 1")],
    [found(ADAM, title) for title in ("parameter 1 after step 1", "parameter 2 after restored step 7")],
    [found(COSINE, "rates")],
    [found(COSINE, f"rates resumed after {count}") for count in (2, 7)],
    [found(f"{BETA}.mean"), found(f"d = {BETA}; d.mean")],
    [found(f"{BETA}.entropy()")],
    [found(TRAINING.format("SGD"))],
    [found(TRAINING.format("Adamax"))],
    [found(WRITING.format(*calls), "gradient of x") for calls in (("t", "v.exp_"), ("squeeze", "v.tanh_"))],
    [found(WRITING.format("sin", write), "gradient of x") for write in ("y.exp_", "y.tanh_")],
    [found(WRITING.format("cos", "y.exp_"), "gradient of x")],
]


def test_each_cause_is_one_group():
    ids = [{group_id(member) for member in members} for members in GROUPS]
    assert [len(own) for own in ids] == [1] * len(GROUPS)
    assert len(set().union(*ids)) == len(GROUPS)
    assert all(matches(cause_of(it).pattern, it.message) for members in GROUPS for it in members)


@pytest.mark.parametrize("number", [0, 4, 7, 9])
def test_known_add_accepts_just_the_group(number, tmp_path):
    everything = [member for members in GROUPS for member in members]
    run = make_run(tmp_path / "run", list({member.id: member for member in everything + GROUPS[number]}.values()))
    accept(run, GROUPS[number][0].id, "group", tmp_path / "known.yaml", False, reason="known")
    (entry,) = load_known(tmp_path / "known.yaml").entries
    assert [it for it in everything if entry.names(it.api) and entry.describes(it)] == GROUPS[number]


def test_an_api_pattern_names_classes_and_not_their_methods():
    assert Entry(api="paddle.distribution.*", reason="known").names("paddle.distribution.Beta")
    with pytest.raises(ValidationError, match="filed under the class"):
        Entry(api="paddle.distribution.Beta.log_prob", reason="known")
