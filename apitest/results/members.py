"""One result, or one change, as a member of a group."""

from dataclasses import dataclass
from typing import NamedTuple

from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.core.wording import describe_blame
from apitest.ops.registry import family_of
from apitest.results.causes import Cause, cause_of
from apitest.results.changes import Change, ChangedResult
from apitest.results.coverage import outcome_of
from apitest.results.known import Entry
from apitest.results.plain_faults import filed_under, plain_finding
from apitest.results.run import Run
from apitest.results.traits import dtypes_of


class Facets(NamedTuple):
    """What a reader can filter results by. A group counts all its members by these, and not only its examples."""

    api: str
    # As it is now, so a fixed crash is a pass. None if head has no result.
    outcome: str | None
    dtypes: str
    mode: str
    variation: str
    run: Run


@dataclass(slots=True)
class Member:
    # For a change, the side that explains it: head's result, but base's for a fix.
    result: Result
    run: Run
    changed: ChangedResult | None = None
    accepted_by: Entry | None = None
    # The run in which a change happened, whichever side `run` is.
    head: Run | None = None

    @property
    def plain(self) -> Result | None:
        return plain_finding(self.result, self.run.store)

    @property
    def message(self) -> str:
        if self.changed is None:
            return self.result.message
        text, base, head = self.changed.explanation, self.changed.base, self.changed.head
        has_passed = head and (head.status is Status.PASS or self.changed.change is Change.FIXED)
        is_past = text and base and has_passed and base.status is not Status.PASS
        return f"was: {text}" if is_past and self.changed.change is not Change.UNKNOWN else text

    @property
    def blame(self) -> str:
        return describe_blame(self.result.reduction) if self.result.reduction else ""

    @property
    def label(self) -> str:
        return self.changed.transition if self.changed else str(self.result.status)

    @property
    def facets(self) -> Facets:
        result = self.result
        now = self.changed.head if self.changed and self.changed.change is not Change.REGRESSED else result
        api = result.api if result.status is not Status.PARSE_ERROR else "unreadable lines"
        outcome = outcome_of(now) if now else None
        return Facets(api, outcome, dtypes_of(result.case), result.mode, result.variation, self.head or self.run)

    @property
    def drift(self) -> tuple[bool, float]:
        """Larger for a drift that matters more. One that could not be measured has the size -1."""
        if self.changed is None or self.changed.change is not Change.DRIFT:
            return False, -1
        size = self.changed.size
        return self.is_more_than_bits or self.changed.is_change_of_form, -1 if size is None else size

    @property
    def is_more_than_bits(self) -> bool:
        """For a drift: whether what the call returns changed, or the stage at which it fails."""
        base, head = (self.changed.base, self.changed.head) if self.changed else (None, None)
        return bool(base and head and (base.returned, base.stage) != (head.returned, head.stage))

    def cause(self, plain: Result | None) -> Cause:
        result, changed = filed_under(self.result, plain), self.changed
        if changed is None:
            return cause_of(result)
        if changed.change is Change.UNKNOWN:
            return Cause("", Status.PASS, Stage.NONE, topic=changed.topic)
        if changed.change is Change.NEW or (changed.change is Change.DRIFT and not self.is_more_than_bits):
            return Cause(family_of(result.api), result.status, Stage.NONE)
        if result.status is not Status.PASS:
            return cause_of(result)
        # A pass goes by what base was, or else by what changed.
        return cause_of(changed.base or result)._replace(status=result.status, stage=result.stage, topic=changed.topic)
