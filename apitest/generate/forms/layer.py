"""A layer: two training calls, one in eval mode, and one of a second layer that has loaded its `state_dict`."""

from functools import partial
from typing import Any

from apitest.core.program import Call, Name, Step, owner_of
from apitest.generate.forms.script import Script, Target, method
from apitest.generate.infos import Survey


def layer_steps(case: Call, target: Target) -> tuple[Step, ...]:
    script, member = Script(), partial(method, owner_of(case.api))
    constructor, *args = case.args
    info = Survey(()).info_of(constructor)

    def called(layer: Name, stem: str) -> Any:
        given, kwargs = script.with_named_tensors((args, case.kwargs), stem)
        return member("__call__", layer, *given, **kwargs)

    layer = script.define("layer", constructor)
    # No two ways of running a graph draw the same numbers.
    if (target == "eager" and not info.has_hidden_noise) or (target == "graph" and not info.is_random):
        script.observe("first_output", called(layer, "first_input"))
        script.observe("second_output", called(layer, "second_input"))
    script.add(member("eval", layer))
    script.observe("eval_output", called(layer, "eval_input"))
    if target == "eager":
        restored = script.define("restored", constructor)
        if info.has_hidden_noise:
            # On the layer whose buffers are about to be overwritten.
            script.observe("training_shape", Call("shapes_of", (called(restored, "first_input"),)))
        script.add(member("set_state_dict", restored, member("state_dict", layer)))
        script.add(member("eval", restored))
        script.observe("restored_output", called(restored, "restored_input"))
    return script.steps
