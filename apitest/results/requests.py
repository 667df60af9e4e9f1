"""What a run folder was asked to run, and so what it still owes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from apitest.cases.line_sets import LineSet, count_outside
from apitest.results.provenance import Provenance, mode_of, shards_beside


@dataclass(frozen=True)
class Request:
    """One command's cases, for one mode and shard."""

    part: str
    variations: tuple[str, ...]
    # As the user named them.
    sources: str
    # None for an unfinished run in format 1, which did not record them.
    lines: LineSet | None
    is_done: bool = False
    # How many cases --budget left out.
    left_out: int = 0
    # For that run: the ids of its last results. Sources that have one of these are taken to be its own.
    last_ids: tuple[str, ...] = ()

    def serves(self, part: str) -> bool:
        """An unsharded run does the work of each of its mode's shards too."""
        return self.part in (part, mode_of(part))


def unrecorded(part: str, last_ids: Iterable[str]) -> Request:
    return Request(part, (), "the sources that it was started on", None, last_ids=tuple(last_ids))


def with_requests(requests: Iterable[Request], further: Iterable[Request]) -> list[Request]:
    """One that is done takes the place of all that it covers."""
    joined = list(requests)
    for new in further:
        if new.is_done:
            joined = [old for old in joined if not (new.serves(old.part) and _is_covered(old, [new]))]
        if new not in joined:
            joined.append(new)
    return joined


def settled(provenance: Provenance, requests: Sequence[Request]) -> Provenance:
    """With `parts`, `owed` and `left_out` as the requests have them. A part of format 1 has none, and stays."""
    asked = dict.fromkeys(request.part for request in requests)
    # An unsharded run takes the place of its mode's shards.
    kept = [part for part in provenance.parts if part not in asked and not _is_replaced(part, requests)]
    owed = {part: _owed(part, requests, {*kept, *asked}) for part in asked}
    left_out = {part: provenance.left_out.get(part, 0) for part in kept}
    left_out |= {part: sum(request.left_out for request in requests if request.part == part) for part in asked}
    return replace(
        provenance,
        parts={part: provenance.parts[part] for part in kept} | {part: not owed[part] for part in asked},
        owed={part: sources for part, sources in owed.items() if sources},
        left_out={part: count for part, count in left_out.items() if count},
    )


def _is_replaced(part: str, requests: Sequence[Request]) -> bool:
    return any(request.is_done and request.part == mode_of(part) for request in requests)


def _owed(part: str, requests: Sequence[Request], parts: set[str]) -> list[str]:
    """The sources that the part has not run to their end.

    A shard owes its share of whatever its fellows were given. A complete set of shards, or an unsharded run, stands
    for the whole mode, and so also owes what an incomplete set was given.
    """
    fellows = set(shards_beside(part))

    def is_asked_of_it(request: Request) -> bool:
        if request.lines is None or mode_of(request.part) != mode_of(part):
            return request.part == part
        return request.part in fellows or (fellows <= parts and not parts.issuperset(shards_beside(request.part)))

    done = [request for request in requests if request.is_done and request.serves(part)]
    owed = (request.sources for request in requests if is_asked_of_it(request) and not _is_covered(request, done))
    return list(dict.fromkeys(owed))


def _is_covered(request: Request, done: Sequence[Request]) -> bool:
    return request.lines is not None and not any(
        count_outside(request.lines, [other.lines or b"" for other in done if variation in other.variations])
        for variation in request.variations
    )
