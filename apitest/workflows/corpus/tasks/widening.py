"""Variants of a case: other dtypes, ranks, broadcasts, axes, optional arguments, scalars and sizes."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import xxhash

from apitest.cases.catalog import public_apis
from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.cases.resizing import Link, resize
from apitest.core.program import FLOAT_DTYPES, Call, TensorSpec, map_leaves
from apitest.engine.resource_estimate import elements_of
from apitest.ops.aliases import related_names, short_name
from apitest.paddle2torch import convert, has_rule
from apitest.workflows.corpus.tasks.mutation import for_each_dimension, output_elements

MOST_ELEMENTS = 50_000
_OTHER_DTYPES = ("float32", "float64", "float16", "bfloat16", "complex64", "int32", "int64", "bool")
# One, and either side of what 128, 256 and 512-bit registers hold.
_SIZES_AROUND_VECTOR_WIDTHS = (3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65)
_NOT_OPTIONS = frozenset({"name", "out", "inplace", "requires_grad", "pin_memory", "stop_gradient", "blocking"})


def widen(texts: list[str]) -> list[str]:
    """The variants that the rule accepts. An API without a rule gets them all, for Paddle itself to sift."""
    widened = []
    for case in _calls(texts):
        if not _is_usable(case):
            continue
        variants = itertools.chain(*(vary(case) for vary in (_dtypes, _ranks, _broadcasts, _fewer, _options)))
        distinct = {format_case(variant): variant for variant in variants}
        widened += [text for text, variant in distinct.items() if _is_usable(variant)]
        widened += [format_case(case), *map(format_case, _sizes(case))]
    return widened


def other_forms(texts: list[str]) -> list[str]:
    """The same calls as methods, in place, and under the other names that share their rule."""
    forms = []
    for case in _calls(texts):
        starts_with_tensor = bool(case.args) and isinstance(case.args[0], TensorSpec)
        for api in _relatives().get(_family(case.api), []):
            form = Call(api, case.args, case.kwargs)
            if api != case.api and (starts_with_tensor or ".Tensor." not in api) and _is_usable(form):
                forms.append(format_case(form))
    return forms


def _family(api: str) -> object:
    return convert(api).rule if has_rule(api) else list(related_names(api))[-1].rpartition(".")[2]


@cache
def _relatives() -> dict[object, list[str]]:
    relatives: dict[object, list[str]] = {}
    for api in public_apis():
        relatives.setdefault(_family(api), []).append(api)
    return relatives


def _is_usable(case: Call) -> bool:
    if elements_of(case) > MOST_ELEMENTS:
        return False
    if not has_rule(case.api):
        return True
    elements = output_elements(case)
    return elements is not None and elements <= 4 * MOST_ELEMENTS


def _with_tensors(case: Call, change: Callable[[int, TensorSpec], TensorSpec]) -> Call:
    numbers = itertools.count()

    def visit(value: Any) -> Any:
        return change(next(numbers), value) if isinstance(value, TensorSpec) else value

    return Call(case.api, *map_leaves((case.args, case.kwargs), visit))


def _retyped(case: Call, old: frozenset[str], new: str) -> Call:
    return _with_tensors(case, lambda _, tensor: TensorSpec(tensor.shape, new) if tensor.dtype in old else tensor)


def _reshaped(case: Call, chosen: set[int], change: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Call:
    return _with_tensors(
        case, lambda n, tensor: TensorSpec(change(tensor.shape), tensor.dtype) if n in chosen else tensor
    )


def _dtypes(case: Call) -> Iterator[Call]:
    if case.tensors:
        first = case.tensors[0].dtype
        data = FLOAT_DTYPES if first in FLOAT_DTYPES else frozenset({first})
        yield from (_retyped(case, data, dtype) for dtype in _OTHER_DTYPES)
        yield _retyped(case, frozenset({"int64"}), "int32")


def _ranks(case: Call) -> Iterator[Call]:
    highest = {n for n, tensor in enumerate(case.tensors) if len(tensor.shape) == len(case.tensors[0].shape)}
    for chosen in (highest, {0}):
        yield _reshaped(case, chosen, lambda shape: (2, *shape))
        yield _reshaped(case, chosen, lambda shape: (2, 1, 3, *shape))
        yield _reshaped(case, chosen, lambda shape: shape[1:])
        yield _reshaped(case, chosen, lambda shape: ())


def _broadcasts(case: Call) -> Iterator[Call]:
    if len(case.tensors) > 1 and case.tensors[0].shape == case.tensors[1].shape != ():
        for chosen in ({0}, {1}):
            yield _reshaped(case, chosen, lambda shape: (*shape[:-1], 1))
            yield _reshaped(case, chosen, lambda shape: shape[-1:] if len(shape) > 1 else ())


def _fewer(case: Call) -> Iterator[Call]:
    yield Call(case.api, case.args[:-1], case.kwargs)
    yield Call(case.api, case.args)
    for left_out in case.kwargs:
        yield Call(case.api, case.args, {name: value for name, value in case.kwargs.items() if name != left_out})


def _options(case: Call) -> Iterator[Call]:
    """One argument changed at a time, whether the case gives it or leaves it at its default."""
    parameters = convert(case.api).rule_signature.parameters if has_rule(case.api) else {}
    names = list(parameters)
    rank = len(case.tensors[0].shape) if case.tensors else 0
    for position, value in enumerate(case.args):
        for other in _other_values(names[position] if position < len(names) else "", value, rank):
            yield Call(case.api, (*case.args[:position], other, *case.args[position + 1 :]), case.kwargs)
    defaults = {name: parameters[name].default for name in names[len(case.args) :]}
    for name, value in {**defaults, **case.kwargs}.items():
        if value is not inspect.Parameter.empty:
            for other in _other_values(name, value, rank):
                yield Call(case.api, case.args, {**case.kwargs, name: other})


def _other_values(name: str, value: Any, rank: int) -> Iterator[Any]:
    if name in _NOT_OPTIONS:
        return
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, float):
        # float32 cannot hold these, so a float64 kernel that takes its scalars as float32 shows.
        yield float(f"{value * 0.7:.3g}") if value else 0.3
    elif name.startswith(("axis", "axes", "dim")) and rank:
        if value is None:
            yield from (0, -1)
        elif type(value) is int:
            yield value - rank if value >= 0 else value + rank
        elif isinstance(value, (list, tuple)) and all(type(item) is int for item in value):
            yield [item - rank if item >= 0 else item for item in value]


def _sizes(case: Call) -> Iterator[Call]:
    # Which sizes a case gets depends only on its text, so the corpus is the same each time that it is made.
    start = xxhash.xxh3_64_intdigest(f"{short_name(case.api)}{case.elements}".encode())
    sizes = itertools.islice(
        itertools.cycle(_SIZES_AROUND_VECTOR_WIDTHS), start % len(_SIZES_AROUND_VECTOR_WIDTHS), None, 5
    )

    def resized(original: Call, link: Link) -> list[Call]:
        def to(size: int) -> Call:
            return resize(original, link, lambda _: size)

        return [variant for variant in map(to, (1, next(sizes), next(sizes))) if _is_usable(variant)]

    for variants in itertools.islice(for_each_dimension(case, resized), 3):
        yield from variants


def _calls(texts: list[str]) -> list[Call]:
    return [case for case in map(parse_case, texts) if isinstance(case, Call)]
