"""Joining run folders of one build: shards, or modes."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from apitest.errors import UsageError
from apitest.results.provenance import BETWEEN_MODELS, Provenance, joint_hardware
from apitest.results.store import FILE_NAME, Store, read_store, write_store

_RESULTS_IN_A_COMMIT = 20_000


@dataclass
class Merged:
    provenance: Provenance
    results: int = 0
    # Results that two folders hold with different statuses. The later folder's is kept.
    disagreements: int = 0


def merge(folders: Sequence[Path], out: Path) -> Merged:
    """What `out` already holds is kept, as if it were the first folder."""
    with ExitStack() as cleanup:
        sources = [cleanup.enter_context(read_store(path)) for path in folders if path.resolve() != out.resolve()]
        earlier = [cleanup.enter_context(read_store(out))] if (out / FILE_NAME).exists() or not sources else []
        merged = Merged(_joint_provenance(earlier, sources))
        target = cleanup.enter_context(write_store(out))
        target.set_provenance(replace(merged.provenance, parts=dict.fromkeys(merged.provenance.parts, False)))
        for source in sources:
            merged.disagreements += _copy(source, target)
        target.set_provenance(merged.provenance)
        merged.results = target.counts().total()
        return merged


def _joint_provenance(earlier: list[Store], sources: list[Store]) -> Provenance:
    stores = [*earlier, *sources]
    origins = [store.provenance for store in stores]
    joint = replace(origins[0], torch=next((origin.torch for origin in origins if origin.torch), None))
    for store, origin in zip(stores, origins, strict=True):
        if conflicts := joint.conflicts_with(origin):
            raise UsageError(f"cannot merge {store.folder} with {stores[0].folder}: its {'; its '.join(conflicts)}")
    finished: dict[str, bool] = {}
    for source in sources:
        for name, is_finished in source.provenance.parts.items():
            finished[name] = finished.get(name, True) and is_finished
    # A shard that is merged again, now finished, replaces what was said of it before.
    parts = (origins[0].parts if earlier else {}) | finished
    # For each part, the last folder that has it says how much was left out.
    left_out = {part: origin.left_out.get(part, 0) for origin in origins for part in origin.parts}
    hardware = joint_hardware(model for origin in origins for model in origin.hardware.split(BETWEEN_MODELS))
    joint.losses = list(dict.fromkeys(loss for origin in origins for loss in origin.losses))
    return replace(joint, parts=parts, left_out={part: n for part, n in left_out.items() if n}, hardware=hardware)


def _copy(source: Store, target: Store) -> int:
    """Gives the number of results that the target had with another status."""
    disagreements, remaining = 0, source.results_by_id()
    while results := dict(itertools.islice(remaining, _RESULTS_IN_A_COMMIT)):
        earlier = target.statuses_of(list(results))
        disagreements += sum(results[result_id].status is not status for result_id, status in earlier.items())
        target.add(results.values())
    return disagreements
