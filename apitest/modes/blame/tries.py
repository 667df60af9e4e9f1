"""What the reduction of a finding asks of the process that runs its tries."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from apitest.backends.graph_layers import as_saved
from apitest.core.instructions import Slot
from apitest.core.outcome import EnterStage
from apitest.modes.blame.parts import Parts
from apitest.modes.trial import Checked, Trial
from apitest.oracle.verdict import Verdict

Check = Callable[[Trial], Checked]


class Cut(NamedTuple):
    """Which calls and outputs of a program are left. With no calls named, it is the program as it was written."""

    calls: tuple[int, ...] = ()
    dropped_outputs: frozenset[Slot] = frozenset()


class Tries:
    """A question is the name of a method, which gets the trial of the cut."""

    def __init__(self, check: Check, trial: Trial, parts: Parts) -> None:
        self._check, self._whole, self._parts = check, trial, parts
        self._last: tuple[Cut, Trial] | None = None

    def __call__(self, enter: EnterStage, question: str, cut: Cut, *arguments: Any) -> Any:
        if not cut.calls:
            return getattr(self, question)(self._whole._replace(enter=enter), *arguments)
        if self._last is None or self._last[0] != cut:
            self._last = cut, self._parts.part(*cut).trial(self._whole)
        return getattr(self, question)(self._last[1]._replace(enter=enter), *arguments)

    def verdict(self, trial: Trial, changes: dict[str, Any]) -> Verdict:
        return self._check(trial._replace(**changes)).verdict

    def text(self, trial: Trial) -> str:
        return trial.source.text

    def matched_passes(self, trial: Trial) -> Any:
        return _passes().matched_passes(as_saved(trial.draw))

    def default_passes(self, trial: Trial) -> Any:
        return _passes().default_passes()


def _passes() -> Any:
    """Only mode `inference` loads the predictor."""
    return importlib.import_module("apitest.backends.export.passes")
