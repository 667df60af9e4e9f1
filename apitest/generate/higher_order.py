"""The draws of the variation `higher-order`.

A double-gradient kernel has a branch for each of its inputs that is absent and each of its outputs that is not wanted,
so the draws differ in what needs a gradient, and share their values.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from apitest.core.orders import ORDINALS
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand

_MOST_ALONE = 4


def higher_orders(plain: Draw) -> Iterator[Draw]:
    selections = list(_selections(plain)) if plain.differentiated else []
    for order in ORDINALS:
        for draw in selections:
            yield replace(draw, order=order, for_cotangents=True)
            note = f"{draw.note} and constant cotangents" if draw.note else "with constant cotangents"
            yield replace(draw, order=order, note=note)


def _selections(draw: Draw) -> Iterator[Draw]:
    if draw.form == "layer":
        # A refusal in eval mode must not leave the training call unchecked.
        whole, draw = replace(draw, note="with all calls in use"), replace(draw, used_outputs=1)
        yield from (draw, whole)
    else:
        yield draw
    differentiated = draw.differentiated
    if len(differentiated) == 1:
        return
    kinds = ([item for item in differentiated if item.is_parameter == flag] for flag in (False, True))
    for operand in list(filter(None, chain(*zip_longest(*kinds))))[:_MOST_ALONE]:
        label = draw.label(operand)
        yield replace(draw, through=differentiated.index(operand), note=f"with only the gradient of {label} in use")
        yield replace(_alone(draw, operand), note=f"with a gradient for {label} only")


def _alone(draw: Draw, chosen: Operand) -> Draw:
    is_chosen = iter([operand is chosen for operand in draw.operands])
    return draw.with_operands(lambda operand: operand if next(is_chosen) else operand.no_grad())
