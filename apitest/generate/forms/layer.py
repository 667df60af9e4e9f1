"""A layer: two training calls, one in eval mode, and one of a second layer that has loaded its `state_dict`."""

from functools import partial
from typing import Any

from apitest.core.program import Call, Name, Step, owner_of
from apitest.generate.forms.script import Script, Target, method
from apitest.generate.infos import Survey
from apitest.ops.objects import LayerInfo


def layer_steps(case: Call, target: Target) -> tuple[Step, ...]:
    script, member = Script(), partial(method, owner_of(case.api))
    constructor, *args = case.args
    # A wrapper with arguments that make no sense gives none.
    info = Survey(()).info_of(constructor) or LayerInfo()

    def called(layer: Name, stem: str) -> Any:
        given, kwargs = script.with_named_tensors((args, case.kwargs), stem)
        return member("__call__", layer, *given, **kwargs)

    def evaluated(layer: Name, stem: str) -> Any:
        script.add(member("eval", layer))
        output = called(layer, stem)
        return Call("detached", (output,)) if info.is_detached_in_eval else output

    layer = script.define("layer", constructor)
    is_wrapped = target == "eager" and constructor.api == "paddle.nn.utils.weight_norm" and info.computed
    initial = script.define("wrapped", Call("initial_weight", (layer, [*info.computed][-1]))) if is_wrapped else None
    if not info.starts_in_training:
        script.add(member("train", layer))
    # No two ways of running a graph draw the same numbers.
    if (target == "eager" and not info.has_hidden_noise) or (target == "graph" and not info.is_random):
        script.observe("first_output", called(layer, "first_input"))
        script.observe("second_output", called(layer, "second_input"))
    script.observe("eval_output", evaluated(layer, "eval_input"))
    if target == "eager":
        restored = script.define("restored", constructor)
        if info.has_hidden_noise and info.starts_in_training:
            # On the layer whose buffers are about to be overwritten.
            script.observe("training_shape", Call("shapes_of", (called(restored, "first_input"),)))
        saved = member("state_dict", layer)
        if _has_wrapper(info):
            # An RNN keeps the weight that was replaced under a second key. Loading that would change an input.
            saved = Call("with_keys", (saved, [name for name, _ in info.all_state()]))
        script.add(member("set_state_dict", restored, saved))
        script.observe("restored_output", evaluated(restored, "restored_input"))
    for name, is_lacking in (("weight", info.lacks_weight), ("bias", info.lacks_bias)):
        if target == "eager" and is_lacking:
            script.observe(name, member(name, layer))
    if initial is not None:
        script.observe("initial_weight", initial)
    return script.steps


def _has_wrapper(info: LayerInfo) -> bool:
    return bool(info.computed) or any(map(_has_wrapper, info.children.values()))
