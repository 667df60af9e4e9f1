"""`apitest engine`: PaddleAPITest's command line."""

import importlib.util
import os
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from apitest.builds import IN_BUILD_VARIABLE
from apitest.core.errors import IncompleteError, UsageError
from apitest.system.messages import say
from apitest.workflows.in_build import continue_in_build

if TYPE_CHECKING:
    from argparse import Namespace


def engine(context: typer.Context) -> None:
    """Run cases with PaddleAPITest's flags, and write its result files."""
    from apitest.cases.sources import open_sources, require_sources
    from apitest.cli.engine_flags import parse_flags, translate
    from apitest.devices import require_device
    from apitest.engine.launching import start_early

    flags = parse_flags(context.args)
    sources = _sources(flags)
    require_sources(sources)
    device, why = _choose_device(flags)
    chosen, remarks = translate(flags, device)
    require_device(device, chosen.capacity())
    continue_in_build(flags.build, None, *chosen.frameworks(), chosen=chosen)
    for line in (f"device: {device}, {why}", *remarks):
        say(f"apitest: {line}")
    start_early(chosen.settings())
    from apitest.cli.engine_run import run_with_logs

    with open_sources(sources) as files:
        raise typer.Exit(run_with_logs(flags, chosen, files))


# The flags go to argparse as they are.
engine.context_settings = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}  # type: ignore[attr-defined]


def _sources(flags: "Namespace") -> list[str]:
    patterns = [pattern.strip() for pattern in (flags.api_config_file_pattern or "").split(",")]
    sources = list(filter(None, [flags.api_config_file, *patterns]))
    if flags.api_config and (sources or flags.retest):
        raise UsageError("--api_config runs one case, so it cannot go with a file of cases or with --retest")
    if not (sources or flags.retest or (flags.api_config or "").strip()):
        raise UsageError("there is nothing to run: give --api_config, --api_config_file or --api_config_file_pattern")
    return sources


def _choose_device(flags: "Namespace") -> tuple[str, str]:
    """That tool took a card for granted. The first that Paddle can use is taken, and failing that the CPU."""
    from apitest.devices.card import NoDevice
    from apitest.devices.inventory import find_cards
    from apitest.devices.probe import probe_build

    if flags.device or flags.test_cpu:
        return flags.device or "cpu", "as asked"
    present = []
    for kind in ("xpu",) if flags.paddle_custom_device else ("gpu", "xpu"):
        with suppress(NoDevice):
            present += [kind] * bool(find_cards(kind))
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
