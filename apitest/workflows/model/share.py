"""Which of a script's kernel launches got a verdict.

Each kernel counts as often as the cases with a verdict launch it, times how often the script ran those cases, and at
most as often as the script launched it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from apitest.cases.parser import parse_case
from apitest.cases.recordings import key_of
from apitest.core.launches import BACKWARD
from apitest.core.modes import mode_of
from apitest.core.program import is_in_place
from apitest.core.result import Result, result_id
from apitest.core.status import FINDINGS, VERDICTS
from apitest.ops.autograd.gradients import TAKE_GRADIENTS
from apitest.results.store import Store
from apitest.workflows.model.folder import ModelFolder, Replay, cases_in


@dataclass
class Verdicts:
    """Of the cases in a folder, on both builds."""

    folder: ModelFolder
    stores: Sequence[Store]
    modes: Sequence[str]
    variation: str = "plain"

    @cached_property
    def programs(self) -> list[str]:
        return cases_in(self.folder.programs)

    @cached_property
    def traced(self) -> list[str]:
        return list(dict.fromkeys(self.programs + cases_in(self.folder.trace.other_cases)))

    @cached_property
    def replays(self) -> dict[str, Replay]:
        return self.folder.replays()

    @cached_property
    def _times(self) -> Counter[str]:
        return self.folder.trace.times()

    def results(self, text: str, mode: str) -> list[Result | None]:
        return [store.get(result_id(text, mode, self.variation)) for store in self.stores]

    def has_verdict(self, text: str, mode: str) -> bool:
        """A finding on the second build is one, whatever the first did."""
        *_, last = results = self.results(text, mode)
        return all(it and it.status in VERDICTS for it in results) or bool(last and last.status in FINDINGS)

    def unjudged_programs(self) -> list[int]:
        """Those for whose launches only their steps can vouch."""
        return [
            number
            for number, text in enumerate(self.programs)
            if self.replays[text].steps and self._judged(text) != Counter(self.replays[text].launches)
        ]

    def checked(self, launched: Counter[str]) -> Counter[str]:
        total: Counter[str] = Counter()
        for text in self.traced:
            replay = self.replays[text]
            by_steps = sum((self._judged(step) for _, step in replay.steps), Counter[str]())
            whole = self._judged(text) | self._judged(replay.with_backward)
            for kernel, count in (whole | (by_steps & Counter(replay.launches))).items():
                total[kernel] += count * self._times[key_of(text)]
        return total & launched

    def share_as_programs(self, mode: str) -> tuple[float, Result | None]:
        """Of the launches of the programs that a graph can hold, and the largest one's result that is no verdict."""
        weights = {
            text: _forward(self.replays[text].launches).total() * self._times[key_of(text)]
            for text in self.programs
            if not _trains(text)
        }
        lacking = [text for text in weights if not self.has_verdict(text, mode)]
        if not lacking:
            return float(bool(weights)), None
        results = self.results(max(lacking, key=weights.__getitem__), mode)
        share = 1 - sum(weights[text] for text in lacking) / (sum(weights.values()) or 1)
        return share, next((it for it in results if it and it.status not in VERDICTS), None)

    def _judged(self, text: str) -> Counter[str]:
        launches = self.replays[text].launches if text in self.replays else {}
        modes = [mode_of(mode) for mode in self.modes if mode_of(mode).compares and self.has_verdict(text, mode)]
        if not modes:
            return Counter()
        return Counter(launches) if any(mode.has_backward for mode in modes) else _forward(launches)


def _forward(launches: Mapping[str, int]) -> Counter[str]:
    return Counter({kernel: count for kernel, count in launches.items() if not kernel.endswith(BACKWARD)})


def _trains(text: str) -> bool:
    """Whether it takes a gradient or is an optimizer's update, which not every graph can hold."""
    apis = [call.api for call in parse_case(text).calls]
    return any(api in TAKE_GRADIENTS or (api.startswith("paddle._C_ops.") and is_in_place(api)) for api in apis)
