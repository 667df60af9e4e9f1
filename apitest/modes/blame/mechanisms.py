"""Switching off the parts of a graph's mechanism in turn, to see which one a finding needs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from apitest.backends.export.suspects import in_order_of_suspicion
from apitest.core.modes import mode_of
from apitest.core.settings import Settings
from apitest.core.status import Status


def mechanism_at_fault(
    ask: Callable[..., Any], settings: Settings, found: Status, is_one_step: bool
) -> tuple[str, str]:
    """The pass and the library without which it goes away, or empty. `ask` puts a question to `Tries`."""
    # Wrong values may lie beneath an exception or a crash.
    cured = (Status.PASS, Status.MISMATCH) if found in (Status.PADDLE_ERROR, Status.CRASH) else (Status.PASS,)

    def is_cured(**changes: Any) -> bool:
        return ask("verdict", changes).status in cured

    if settings.mode == "inference":
        graph_pass = next((name for name in _suspects(ask) if is_cured(deleted_pass=name)), "")
        needs_library = settings.device == "cpu" and is_cured(settings=replace(settings, without_onednn=True))
        return graph_pass, "onednn" if needs_library else ""
    # The mode says as much about one step as it does about a case that is one call.
    plain = mode_of(settings.mode).plain_graph
    if is_one_step or plain in ("", settings.mode):
        return "", ""
    return "", settings.mode if is_cured(settings=replace(settings, mode=plain)) else ""


def _suspects(ask: Callable[..., Any]) -> list[str]:
    if not isinstance(names := ask("matched_passes"), list):
        # One of them crashes, and the log is lost.
        names = ask("default_passes")
    return in_order_of_suspicion(names) if isinstance(names, list) else []
