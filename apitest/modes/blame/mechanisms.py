"""Switching off the parts of a graph's mechanism in turn, to see which one a finding needs."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from apitest.backends.graph_layers import as_saved
from apitest.core.modes import mode_of
from apitest.core.outcome import EnterStage
from apitest.core.status import Status
from apitest.modes.blame.child import in_child
from apitest.modes.trial import Checked, Trial

# It only hands operators to the library, so the library is what to name.
_PLACEMENT = "onednn_placement_pass"
# It runs last, and does not always log what it changed.
_IN_PLACE = "inplace_pass"
# These tidy up for the others, so that deleting one may merely keep another pass from matching.
_TIDYING = ("constant_folding", "dead_code", "common_subexpression", "shadow")


def mechanism_at_fault(
    whole: Trial, reduced: Callable[[EnterStage], Trial], check: Callable[[Trial], Checked], is_one_step: bool
) -> tuple[str, str]:
    """The pass and the library without which the reduced program passes. Either may be empty."""
    mode = whole.settings.mode

    def passes(**changes: Any) -> bool:
        verdict = in_child(whole, lambda enter: check(reduced(enter)._replace(**changes)).verdict)
        return verdict.status is Status.PASS

    if mode == "inference":
        graph_pass = next((name for name in _suspects(whole, reduced) if passes(deleted_pass=name)), "")
        is_cured = whole.settings.device == "cpu" and passes(settings=replace(whole.settings, without_onednn=True))
        return graph_pass, "onednn" if is_cured else ""
    # The mode says as much about one step, as it does about a case that is one call.
    plain = mode_of(mode).plain_graph
    if is_one_step or plain in ("", mode):
        return "", ""
    return "", mode if passes(settings=replace(whole.settings, mode=plain)) else ""


def _suspects(whole: Trial, reduced: Callable[[EnterStage], Trial]) -> list[str]:
    """Several may cure one finding. The later comes first, since an earlier pass only has to set the scene."""
    log = importlib.import_module("apitest.backends.export.passes")
    names = in_child(whole, lambda enter: log.matched_passes(as_saved(reduced(enter).draw)))
    if not isinstance(names, list):
        # The passes themselves raise or crash.
        names = in_child(whole, lambda enter: log.default_passes())
    names = dict.fromkeys([*names, _IN_PLACE] if isinstance(names, list) else [])
    suspects = [name for name in reversed(names) if name != _PLACEMENT]
    return sorted(suspects, key=lambda name: any(word in name for word in _TIDYING))
