"""From a traced flow to a case, unless the file has that program already."""

from dataclasses import replace
from typing import Any, NamedTuple

from apitest.cases.printer import format_case
from apitest.cases.recordings import Origin, Recording
from apitest.cases.tracing.describing import Describer
from apitest.cases.tracing.flow import NUMBER, Flow, Input, Ref, Traced
from apitest.cases.tracing.frames import full_name
from apitest.cases.tracing.output import Output
from apitest.core.program import INTEGER_DTYPES, Call, Name, Step, Steps, TensorSpec, find_all, map_leaves

# A scheduled coefficient differs at every step of training, and would otherwise make each step a new case.
_MOST_VARIANTS = 3
_MOST_BEGINNINGS = 200_000
_DIFFERS_IN_FLOATS = f"it differs only in Python floats from {_MOST_VARIANTS} programs that were kept"


class _Written(NamedTuple):
    numbers: int
    # Its outputs, and the inputs that have a gradient.
    checked: frozenset[str]
    key: str


class ProgramWriter:
    def __init__(self, output: Output, describer: Describer) -> None:
        self._output, self._describer = output, describer
        self._written: dict[int, list[_Written]] = {}
        # For each form of a call that is part of no program, the key of each text that was kept.
        self._apart: dict[str, dict[str, str]] = {}
        self._beginnings: set[int] = set()

    def before_step(self, flow: Flow, key: int) -> bool:
        """Whether no earlier program began in this way. The step may write to its inputs, so they are then read now."""
        if key in self._beginnings:
            return False
        if len(self._beginnings) == _MOST_BEGINNINGS:
            self._beginnings.clear()
        self._beginnings.add(key)
        self.read_inputs(flow)
        return True

    def read_inputs(self, flow: Flow) -> None:
        while flow.unread:
            self._read(item := flow.unread.pop(0), flow.is_update)
            item.live = None

    def write(self, flow: Flow) -> None:
        if all(call.is_added for call in flow.steps):
            return
        outputs = _outputs(flow)
        numbers = hash(repr([call.numbers for call in flow.steps if call.numbers]))
        checked = frozenset([*outputs, *(name for name, item in flow.inputs.items() if item.has_gradient)])
        variants = self._written.setdefault(flow.key, [])
        # After a loop's last turn fewer of its tensors may be alive.
        same = next((old for old in variants if old.numbers == numbers and old.checked >= checked), None)
        if same is None and len({old.numbers for old in variants} - {numbers}) >= _MOST_VARIANTS:
            self._output.skip(_title(flow), _DIFFERS_IN_FLOATS)
            same = variants[0]
        if same is not None:
            self._output.repeat(same.key)
            return
        self.read_inputs(flow)
        case, recording = _case_of(flow, outputs)
        text = format_case(case)
        self._output.keep_recording(text, recording)
        self._output.cases.add_text(text)
        variants.append(_Written(numbers, checked, self._output.count(text)))

    def write_apart(self, call: Call) -> None:
        """A scheduler fills the learning rate with another number at each step."""
        variants = self._apart.setdefault(format_case(map_leaves(call, _without_numbers)), {})
        if (text := format_case(call)) in variants or len(variants) == _MOST_VARIANTS:
            self._output.repeat(variants.get(text) or next(iter(variants.values())))
        elif self._output.other_cases.add(call):
            variants[text] = self._output.count(text)

    def _read(self, item: Input, is_update: bool) -> None:
        spec, options = item.spec, self._output.options
        keeps_values = self._describer.keeps_values(spec.shape, spec.dtype)
        is_matrix = spec.persistable and spec.dtype not in INTEGER_DTYPES and spec.size not in (*spec.shape, 1)
        has_range = not (options.plain or is_update or is_matrix) and spec.size > 0
        if not (keeps_values or has_range or options.values):
            return
        array = self._describer.array_of(item.live)
        if keeps_values:
            item.spec = replace(spec, values=tuple(array.reshape(-1).tolist()))
        elif has_range:
            item.spec = replace(spec, range=_range_of(array, spec))
        if options.values:
            item.file = self._output.keep_value(array)


def _range_of(array: Any, spec: TensorSpec) -> tuple[float, float] | None:
    """Enough to keep an index or a logarithm valid, and so coarse that another batch gives the same case."""
    if spec.dtype in INTEGER_DTYPES:
        least, greatest = int(array.min()), int(array.max())
        if least == greatest:
            return least, greatest
        return (0, 2 ** ((greatest + 1).bit_length() - 1) - 1) if greatest >= 0 else None
    if spec.dtype not in ("float16", "float32", "float64") or not (array.min() >= 0 and array.max() > 0):
        return None
    # Such a weight is a scale or a variance.
    return (0.5, 1.5) if spec.persistable else (0, 1)


def _outputs(flow: Flow) -> list[Ref]:
    """What the program read or still holds, and what no later step took, which would otherwise go unchecked."""
    last_use = {value.name: at for at, call in _kept_steps(flow).items() for value in call.taken}
    outputs = []
    for call in flow.steps:
        is_unused = all(last_use.get(value.name, -1) <= value.step for value in call.results)
        outputs += [value.name for value in call.results if is_unused or value.is_output or value.tensor() is not None]
    return outputs


def _kept_steps(flow: Flow) -> dict[int, Traced]:
    """Without a `detach` that was added for a call which then failed, or went into the next program."""
    sources = {position for call in flow.steps for position in call.sources}
    return {at: call for at, call in enumerate(flow.steps) if at in sources or not call.is_added}


def _case_of(flow: Flow, outputs: list[Ref]) -> tuple[Steps, Recording]:
    steps, origins, names = [], {}, _Names()
    inputs: dict[str, Input] = {}
    for position, call in _kept_steps(flow).items():
        name, value = f"v{position + 1}", _finished(call)
        for taken in find_all(value, Name):
            if taken.name in flow.inputs and taken.name not in inputs:
                inputs[taken.name] = flow.inputs[taken.name]
                steps.append(Step(taken.name, inputs[taken.name].spec))
        steps.append(Step(name, value))
        origins[name] = Origin(full_name(call.site.file), call.site.line, names.path_of(call.site.layers))
    if outputs != [steps[-1].name]:
        # What a program writes to is checked anyway, and may be all that it does.
        written = [value.name for call in flow.steps for value in call.taken if value.step >= 0][:1]
        steps.append(Step(None, tuple(name.as_name() for name in outputs or written)))
    values = {name: item.file for name, item in inputs.items() if item.file}
    weights = {name: names.weights.get(item.identity) for name, item in inputs.items() if item.spec.persistable}
    labels = {name: label for name, label in weights.items() if label}
    stopped = frozenset(name for name, item in inputs.items() if not item.has_gradient)
    return Steps(tuple(steps)), Recording(origins, values, labels, stopped)


def _finished(call: Traced) -> Any:
    numbers = iter(call.numbers)

    def convert(leaf: Any) -> Any:
        return next(numbers) if leaf is NUMBER else leaf.as_name() if type(leaf) is Ref else leaf

    return map_leaves(Call(call.api, call.args, call.kwargs), convert)


def _without_numbers(leaf: Any) -> Any:
    return replace(leaf, values=None) if type(leaf) is TensorSpec else 0.0 if isinstance(leaf, float) else leaf


def _title(flow: Flow) -> str:
    site = flow.steps[0].site
    return f"the program at {site.file}:{site.line}"


class _Names:
    """What the outermost layers call their parts, by `id`."""

    def __init__(self) -> None:
        self.weights: dict[int, str] = {}
        self._paths: dict[int, dict[int, str]] = {}

    def path_of(self, layers: tuple[Any, ...]) -> str:
        if not layers:
            return ""
        root, inner = layers[0], layers[-1]
        if id(root) not in self._paths:
            self._paths[id(root)] = {id(layer): f".{name}" for name, layer in root.named_sublayers()} | {id(root): ""}
            self.weights |= {id(tensor): name for name, tensor in (*root.named_parameters(), *root.named_buffers())}
        if (path := self._paths[id(root)].get(id(inner))) is None:
            return f"{self.path_of(layers[:-1])}.{type(inner).__name__}"
        return type(root).__name__ + path
