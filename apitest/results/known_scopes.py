"""Which results `known add` is asked to accept, and the fields of the entries that accept just those."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from apitest.core.errors import UsageError
from apitest.core.result import Result
from apitest.core.status import DEATHS, FINDINGS, Status
from apitest.results.causes import cause_of
from apitest.results.groups import group_id
from apitest.results.known import matches
from apitest.results.plain_faults import filed_under, plain_finding
from apitest.results.store import Store

Fields = dict[str, Any]


class Groups:
    """A run's results by the id of their group."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def id_of(self, result: Result) -> str | None:
        return group_id(filed_under(result, plain_finding(result, self._store)))

    @cached_property
    def _members(self) -> dict[str | None, list[Result]]:
        groups = defaultdict(list)
        for result in self._store.results(set(Status) - {Status.PASS, Status.PARSE_ERROR}):
            # A diff files a finding that got worse under the draw that did.
            views = {self.id_of(view): view for view in (*map(result.as_draw, result.failing_draws), result)}
            for group, view in views.items():
                groups[group].append(view if view is result else _only_in(group, view, self))
        return dict(groups)

    def around(self, result: Result) -> list[Result]:
        return self._members.get(self.id_of(result), [result])

    def find(self, prefix: str) -> list[Result]:
        """Empty if no group's id starts so."""
        start = prefix.strip().lower()
        found = [members for group, members in self._members.items() if start and group and group.startswith(start)]
        if len(found) > 1:
            raise UsageError(f"{self._store.folder} has several groups whose ids start with {prefix!r}")
        return found[0] if found else []


def _only_in(group: str | None, view: Result, groups: Groups) -> Result:
    """With just the failing draws that belong to the group."""
    return replace(view, draws=tuple(draw for draw in view.failing_draws if groups.id_of(view.as_draw(draw)) == group))


def for_case(result: Result, skip: bool, draw: str | None) -> Fields:
    fields: Fields = {"api": result.api, "case": result.case, "mode": result.mode, "variation": result.variation}
    if draw is not None:
        return fields | {"draw": draw, "status": result.status}
    statuses = dict.fromkeys([result.status, *(it.status for it in result.failing_draws)])
    return fields if skip else fields | {"status": list(statuses)}


def for_api(result: Result, skip: bool, draw: str | None) -> Fields:
    fields: Fields = {"api": result.api, "mode": result.mode} | ({} if draw is None else {"draw": draw})
    return fields if skip else fields | {"status": result.status}


def for_group(members: Sequence[Result], skip: bool, draw: str | None) -> Iterator[Fields]:
    """They name each case and each failing draw, since a pattern would also cover bugs that are yet to come."""
    alike: dict[tuple[tuple[str, Any], ...], list[Result]] = defaultdict(list)
    for member in members:
        fields: Fields = {"mode": member.mode, "variation": member.variation}
        if skip or (failure := _failure(member, draw)):
            alike[tuple((fields if skip else fields | failure).items())].append(member)
    for shared, own in alike.items():
        yield {"api": sorted({it.api for it in own}), "case": sorted({it.case for it in own}), **dict(shared)}


def _failure(result: Result, only_draw: str | None) -> Fields:
    """How it fails. Empty if it does not fail in `only_draw`."""
    draws = [it for it in result.failing_draws if only_draw in (None, it.name)]
    if result.status in DEATHS:
        # A crash must not hide what its other draws get wrong.
        draws = [it for it in draws if it.status in DEATHS]
    if only_draw is not None and not draws:
        return {}
    views = [result.as_draw(it) for it in draws] or [result]
    fields: Fields = {"status": tuple(dict.fromkeys(it.status for it in views))}
    if draws:
        fields["draw"] = tuple(it.name for it in draws)
    if result.status in FINDINGS:
        fields["stage"] = tuple(dict.fromkeys(it.stage for it in views))
        # As the file will have it.
        pattern = cause_of(views[0]).pattern.strip()
        if pattern.strip("* ") and all(matches(pattern, it.message) for it in views):
            fields["message"] = pattern
    return fields
