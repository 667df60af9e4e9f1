"""What the members of a group share that passing cases lack."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from apitest.core.program import DTYPES
from apitest.core.status import Status
from apitest.ops.registry import family_of
from apitest.results.run import Run

# Words that follow "only", with a rank: among traits that tell as much, the lowest reads best.
Trait = tuple[int, str]
Traits = frozenset[Trait]

# Canonical text never changes, and searching it costs a tenth of parsing it.
_TENSOR = re.compile(r'Tensor\(\[([\d, ]*)\],"(\w+)"')
_KEYWORD = re.compile(r'[( ](\w+=(?:True|False|None|-?\d{1,2}|"[\w-]{1,20}")),(?= )')
_FLOAT_ARGUMENT = re.compile(r"[(= ]-?\d+(?:\.\d*(?:e[-+]?\d+)?|e[-+]?\d+), ")
_NAMED_DTYPE = re.compile(r"ype\((?:numpy\.)?(\w+)\)")
_VARIATIONS = {
    "special": "with special values",
    "strided": "strided",
    "partial-grad": "with partial gradients",
    "invalid": "with a broken argument",
    "higher-order": "with higher derivatives",
}
# With many families each gets fewer cases, so that the time stays bounded.
_WHOLE_SAMPLE, _FEWEST_PER_FAMILY, _MOST_PER_FAMILY = 30_000, 30, 200
_MOST_TRAITS = 3
_FEWEST_FOR_A_PATTERN = 10
# A trait is left out if members that were picked like passing cases would share it this often.
_CHANCE = 0.05
_MOST_PASSING_ALIKE = 0.25


def traits_of(case: str, mode: str, variation: str) -> Traits:
    traits = {(0, _VARIATIONS.get(variation, f"with variation {variation}")), (1, f"in mode {mode}")}
    tensors = _TENSOR.findall(case)
    for number, (text, dtype) in enumerate(tensors[:8], 1):
        traits |= _traits_of_tensor(number, text, dtype)
    if tensors:
        traits.add((8, f"{tensors[0][0].count(',') + bool(tensors[0][0])}-D"))
    if len({dtype for _, dtype in tensors}) > 1:
        traits.add((7, "with mixed dtypes"))
    if "strides=[" in case or "is_contiguous=False" in case:
        traits.add((0, "strided"))
    if _FLOAT_ARGUMENT.search(case):
        traits.add((5, "with a float argument"))
    if "slice(" in case and re.search(r"slice\([^()]*,-\d+\)", case):
        traits.add((5, "with a negative step"))
    traits.update((5, f"with {keyword}") for keyword in _KEYWORD.findall(case) if not keyword.startswith("name="))
    return frozenset(traits)


@lru_cache(maxsize=4096)
def _traits_of_tensor(number: int, lengths: str, dtype: str) -> set[Trait]:
    shape = [int(length) for length in lengths.replace(",", " ").split()]
    traits = {(7 if dtype == "bool" else 3, dtype)}
    if not shape:
        traits.add((4, "with a 0-D tensor"))
    elif 0 in shape:
        traits.update(((2, "0-size"), (6, f"with tensor {number} empty")))
    elif math.prod(shape) >= 2**31:
        traits.add((2, "with 2^31 elements or more"))
    return traits


def dtypes_of(case: str) -> str:
    """Those of its tensors, and those that its arguments name, with spaces between them."""
    return " ".join(sorted(DTYPES.intersection(case.split('"') + _NAMED_DTYPE.findall(case))))


def passing_sample(run: Run, families: Collection[str]) -> dict[str, list[Traits]]:
    """By family."""
    passes = {tally.api: tally.results for tally in run.tallies if tally.status is Status.PASS}
    totals: Counter[str] = Counter()
    for api, count in passes.items():
        totals[family_of(api)] += count
    size = max(_FEWEST_PER_FAMILY, min(_MOST_PER_FAMILY, _WHOLE_SAMPLE // max(1, len(families))))
    shares = {api: size / totals[family_of(api)] for api in passes if family_of(api) in families}
    # Few sets of traits are distinct, so they are shared.
    distinct: dict[Traits, Traits] = {}
    sample: dict[str, list[Traits]] = defaultdict(list)
    for case, api, mode, variation in run.store.calls(shares, [Status.PASS]):
        traits = traits_of(case, mode, variation)
        sample[family_of(api)].append(distinct.setdefault(traits, traits))
    return sample


def contrast(shared: Traits, members: int, passing: Sequence[Traits]) -> str:
    """The few shared traits that between them rule out the most passing cases, in words; empty if none does."""
    if not passing:
        return "no case of the API passes" if members >= _FEWEST_FOR_A_PATTERN else ""
    chosen: list[Trait] = []
    alike = passing
    while alike and len(chosen) < _MOST_TRAITS and (candidates := shared.difference(chosen)):
        having, trait = min((sum(trait in traits for traits in alike), trait) for trait in candidates)
        if having == len(alike) or ((having + 0.5) / (len(alike) + 1)) ** members > _CHANCE:
            break
        chosen.append(trait)
        alike = [traits for traits in alike if trait in traits]
    if len(alike) > _MOST_PASSING_ALIKE * len(passing):
        return ""
    words = ", ".join(text for _, text in sorted(chosen, key=lambda trait: (trait[1].startswith("with"), trait)))
    return f"only {words} (passing cases: {len(alike):,} of {len(passing):,})"
