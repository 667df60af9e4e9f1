"""Choosing the device and the build for PaddleAPITest's flags, before the slow imports of the runner."""

import importlib.util
import os
from argparse import Namespace
from contextlib import suppress

from apitest.builds import IN_BUILD_VARIABLE
from apitest.cases.sources import require_sources
from apitest.compat.flags import translate
from apitest.core.errors import IncompleteError
from apitest.devices.card import NoDevice
from apitest.devices.inventory import find_cards
from apitest.devices.probe import probe_build
from apitest.system.messages import say
from apitest.workflows.in_build import prepare_to_run
from apitest.workflows.run_options import RunOptions


def start_up(flags: Namespace, sources: list[str]) -> RunOptions:
    require_sources(sources)
    device, why = _choose_device(flags)
    chosen, remarks = translate(flags, device)
    prepare_to_run(flags.build, None, chosen)
    for line in (f"device: {device}, {why}", *remarks):
        say(f"apitest: {line}")
    return chosen


def _choose_device(flags: Namespace) -> tuple[str, str]:
    """That tool took a card for granted. The first that Paddle can use is taken, and failing that the CPU."""
    if flags.device or flags.test_cpu:
        return flags.device or "cpu", "as asked"
    present = []
    for kind in ("xpu",) if flags.paddle_custom_device else ("gpu", "xpu"):
        with suppress(NoDevice):
            if find_cards(kind):
                present.append(kind)
    why = "since this machine has no GPU"
    is_installed = importlib.util.find_spec("paddle") and (not flags.build or os.environ.get(IN_BUILD_VARIABLE))
    may_have_plugin = os.environ.get("CUSTOM_DEVICE_ROOT") or importlib.util.find_spec("paddle_custom_device")
    if is_installed and (present or may_have_plugin):
        facts = probe_build()
        why = f"since this Paddle was not built for the machine's {present[0]}" if present else why
        present = [kind for kind in present if kind in facts.compiled_with]
        present += [kind for kind, cards in facts.custom_cards.items() if cards]
    if present:
        return present[0], "the first that was found; --test_cpu=True would use the CPU"
    if flags.paddle_custom_device:
        raise IncompleteError("--paddle_custom_device needs an XPU or a custom device, and Paddle finds neither here")
    return "cpu", why
