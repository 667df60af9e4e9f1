"""PaddleAPITest's flags, and the device, build and options of `run` that they stand for."""

import argparse
import importlib.util
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from apitest.builds import IN_BUILD_VARIABLE
from apitest.cases.sources import require_sources
from apitest.core.errors import IncompleteError, UsageError
from apitest.core.modes import mode_of
from apitest.devices.card import NoDevice
from apitest.devices.inventory import find_cards
from apitest.devices.probe import probe_build
from apitest.system.messages import say
from apitest.workflows.in_build import prepare_to_run
from apitest.workflows.run_options import RunOptions, id_list

MODE_FLAGS = {
    "accuracy": "accuracy",
    "paddle_only": "paddle-only",
    "paddle_cinn": "cinn",
    "accuracy_stable": "stable",
    "paddle_custom_device": "device",
    "custom_device_vs_gpu": "device",
    "paddle_gpu_performance": "performance",
    "torch_gpu_performance": "performance",
    "paddle_torch_gpu_performance": "performance",
}
_CARD_FLAGS = ("num_gpus", "num_workers_per_gpu", "gpu_ids", "required_memory")
# That tool's own, for whichever of --atol and --rtol is left out.
_OLD_TOLERANCE = 0.01


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "1", "yes", "y", "false", "0", "no", "n"):
        raise argparse.ArgumentTypeError(f"{text!r} is none of true, false, 1, 0, yes, no, y and n")
    return text.lower() in ("true", "1", "yes", "y")


def _at_least(least: float, kind: type) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a number from {least}")
        return kind(text)

    return number


_FLAGS: dict[str, tuple[Callable[[str], Any], str]] = {
    "api_config": (str, "one case"),
    "api_config_file": (str, "a file of cases"),
    "api_config_file_pattern": (str, "globs of such files, with commas"),
    "retest": (str, "classes of --log_dir whose cases to run again, with commas"),
    **{flag: (_boolean, f"mode {mode}") for flag, mode in MODE_FLAGS.items()},
    "custom_device_vs_gpu_mode": (str, "upload: save outputs in --outputs_dir; download: check against them"),
    "num_gpus": (_at_least(-1, int), "how many cards; -1: all; 0: one worker"),
    "num_workers_per_gpu": (_at_least(-1, int), "-1: as many as memory allows"),
    "gpu_ids": (str, "as in 0,2 or 0-3; -1: all"),
    "required_memory": (_at_least(0, float), "GB that a worker needs on a card"),
    "test_cpu": (_boolean, "use the CPU, even if there is a card"),
    "test_amp": (_boolean, "run under mixed precision"),
    "atol": (_at_least(0, float), "a fixed absolute tolerance, in place of the oracle's"),
    "rtol": (_at_least(0, float), "a fixed relative tolerance"),
    "bitwise_alignment": (_boolean, "require the same bits"),
    "test_tol": (_boolean, "write the errors seen to tol.csv"),
    "test_backward": (_boolean, "no effect: the backward pass always runs"),
    "random_seed": (int, "seed for the input values"),
    "log_dir": (Path, "default: tester/api_config/test_log"),
    "timeout": (_at_least(0.001, float), "seconds for each stage of a case"),
    "show_runtime_status": (_boolean, "show progress"),
    "use_cached_numpy": (_boolean, "no effect: inputs depend only on the case and the seed"),
    "exit_on_error": (_boolean, "stop after the first finding"),
    "generate_failed_tests": (_boolean, "write a script for each finding to failed_tests/"),
    "use_compute_sanitizer": (_boolean, "on a GPU: run under compute-sanitizer"),
    "device": (str, "apitest's own: the device, in place of the first that is found"),
    "build": (str, "apitest's own: use this build, not the installed Paddle"),
    "known": (Path, "apitest's own: accepted findings; default: reports/known.yaml"),
    "max_elements": (_at_least(0, int), "apitest's own: larger cases are too_big, and listed as skipped"),
    "outputs_dir": (Path, "apitest's own: for --custom_device_vs_gpu; default: outputs/ in --log_dir"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `apitest engine --help`")


def parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """With argparse, as that tool did, so that `--accuracy True` and shortened flags still work."""
    description = "Run cases with PaddleAPITest's flags, and write its result files."
    parser = _Parser("apitest engine", "%(prog)s --accuracy=True --api_config_file=FILE [FLAG ...]", description)
    for name, (kind, meaning) in _FLAGS.items():
        extra: dict[str, Any] = (
            {"nargs": "?", "const": True, "metavar": "BOOL"} if kind is _boolean else {"metavar": "X"}
        )
        spellings = [f"--{name}", "--max-elements"] if name == "max_elements" else [f"--{name}"]
        parser.add_argument(*spellings, type=kind, help=meaning, **extra)
    flags = parser.parse_args(arguments)
    flags.log_dir = flags.log_dir or Path("tester/api_config/test_log")
    modes = [f"--{flag}" for flag in MODE_FLAGS if getattr(flags, flag)]
    if len(modes) != 1:
        given = f"{' and '.join(modes)} are all true" if modes else "none is, as --accuracy=True would be"
        raise UsageError(f"exactly one mode must be true, and {given}")
    flags.mode = MODE_FLAGS[modes[0].removeprefix("--")]
    if flags.custom_device_vs_gpu_mode not in (None, "upload", "download"):
        raise UsageError(f"--custom_device_vs_gpu_mode is upload or download, not {flags.custom_device_vs_gpu_mode!r}")
    if flags.test_cpu and flags.device not in (None, "cpu"):
        raise UsageError(f"--test_cpu cannot go with --device {flags.device}")
    if flags.num_workers_per_gpu == 0:
        raise UsageError("--num_workers_per_gpu takes a number from 1, or -1")
    flags.card_ids = None if (flags.gpu_ids or "-1").strip() == "-1" else id_list("--gpu_ids", flags.gpu_ids)
    return flags


def sources_of(flags: argparse.Namespace) -> list[str]:
    patterns = [pattern.strip() for pattern in (flags.api_config_file_pattern or "").split(",")]
    sources = list(filter(None, [flags.api_config_file, *patterns]))
    if flags.api_config and (sources or flags.retest):
        raise UsageError("--api_config runs one case, so it cannot go with a file of cases or with --retest")
    if not (sources or flags.retest or (flags.api_config or "").strip()):
        raise UsageError("there is nothing to run: give --api_config, --api_config_file or --api_config_file_pattern")
    return sources


def translate(flags: argparse.Namespace, device: str) -> tuple[RunOptions, list[str]]:
    """The options, and a sentence for each flag that has no effect."""
    chosen = RunOptions(flags.mode, device, timeout=flags.timeout, seed=flags.random_seed or 0)
    chosen = replace(chosen, known=flags.known, max_elements=flags.max_elements)
    ignored: dict[str, str] = {"use_cached_numpy": "inputs depend only on the case and the seed"}
    ignored["test_backward"] = "the backward pass always runs"

    if flags.num_gpus == 0:
        chosen = replace(chosen, workers=1)
    if device == "cpu":
        ignored |= {name: "the CPU has no cards" for name in _CARD_FLAGS if (name, flags.num_gpus) != ("num_gpus", 0)}
        ignored["test_amp"] = "Paddle turns mixed precision off on the CPU"
    else:
        ids = flags.card_ids[:1] if flags.card_ids and flags.num_gpus == 0 else flags.card_ids
        chosen = replace(
            chosen,
            cards=None if flags.num_gpus in (None, -1) else max(flags.num_gpus, 1),
            card_ids=",".join(map(str, ids)) if ids else None,
            workers_per_card="auto" if flags.num_workers_per_gpu == -1 else str(flags.num_workers_per_gpu or 1),
            worker_memory=f"{flags.required_memory:f}G" if flags.required_memory else None,
            amp=bool(flags.test_amp),
        )
    if device != "gpu":
        ignored["use_compute_sanitizer"] = "it is for GPUs"
    elif flags.use_compute_sanitizer:
        chosen = replace(chosen, sanitizer="memcheck")

    if not mode_of(flags.mode).compares:
        ignored |= dict.fromkeys(
            ("atol", "rtol", "bitwise_alignment", "test_tol"), f"mode {flags.mode} has no tolerance"
        )
    elif flags.bitwise_alignment:
        chosen = replace(chosen, bitwise=True)
        ignored |= dict.fromkeys(("atol", "rtol"), "--bitwise_alignment allows no difference")
    elif flags.atol is not None or flags.rtol is not None:
        atol, rtol = (_OLD_TOLERANCE if value is None else value for value in (flags.atol, flags.rtol))
        chosen = replace(chosen, atol=atol, rtol=rtol)

    outputs = flags.outputs_dir or flags.log_dir / "outputs"
    if not flags.custom_device_vs_gpu:
        ignored |= dict.fromkeys(("custom_device_vs_gpu_mode", "outputs_dir"), "it is for --custom_device_vs_gpu")
    elif flags.custom_device_vs_gpu_mode == "download":
        chosen = replace(chosen, against=outputs)
    else:
        chosen = replace(chosen, record=outputs)

    chosen.check()
    # Asking for what happens anyway is no mistake.
    asked = {name: getattr(flags, name) not in (None, "") for name in ignored}
    asked |= {name: getattr(flags, name) is True for name in ignored if _FLAGS[name][0] is _boolean}
    asked["test_backward"] = flags.test_backward is not None
    return chosen, [f"--{name} has no effect: {why}" for name, why in ignored.items() if asked[name]]


def start_up(flags: argparse.Namespace, sources: list[str]) -> RunOptions:
    """Comes before the slow imports of the runner."""
    require_sources(sources)
    device, why = _choose_device(flags)
    chosen, remarks = translate(flags, device)
    prepare_to_run(flags.build, None, chosen)
    for line in (f"device: {device}, {why}", *remarks):
        say(f"apitest: {line}")
    return chosen


def _choose_device(flags: argparse.Namespace) -> tuple[str, str]:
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
