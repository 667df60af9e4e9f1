"""The checks that `apitest doctor` prints."""

import importlib.metadata
import importlib.util
import itertools
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from packaging.version import Version

from apitest.builds.container import connect
from apitest.builds.schema import PACKAGES
from apitest.core.errors import IncompleteError
from apitest.core.modes import MODES
from apitest.core.settings import Capacity, Settings
from apitest.devices import custom
from apitest.devices.card import Card
from apitest.devices.inventory import cards_for, find_cards
from apitest.devices.probe import BuildFacts, probe_build
from apitest.engine.admission import HostMemory, workers_that_fit
from apitest.engine.pool import open_pool
from apitest.engine.resources import available_memory, default_workers
from apitest.engine.sanitizer import find_sanitizer
from apitest.report.text import printable
from apitest.system.cache import cache_folder

# The modes that must be compiled into Paddle, each with the device that it runs on.
_COMPILED_MODES = {"cinn": "gpu", "tensorrt": "gpu", "onednn": "cpu", "openvino": "cpu"}
# What a build's environment takes, and what workers' journals may.
_BUILD_SPACE, _SCRATCH_SPACE = 3 * 2**30, 2**28


class Check(NamedTuple):
    section: str
    name: str
    ok: bool
    detail: str = ""


def print_checks(device: str | None, as_json: bool) -> None:
    section, has_failed = None, False
    trials = try_workers(device) if device else ()
    for check in itertools.chain(diagnose(), trials):
        has_failed |= check.section == "Workers" and not check.ok
        if as_json:
            print(json.dumps(check._asdict()))
            continue
        if check.section != section:
            print(("\n" if section else "") + check.section)
            section = check.section
        print(printable(f"  {'yes' if check.ok else 'no':<4}{check.name:<18} {check.detail}".rstrip()), flush=True)
    if has_failed:
        raise IncompleteError(f"not every worker starts on {device}")


def diagnose() -> Iterator[Check]:
    yield from _machine()
    yield Check("Build", "Python", True, f"{platform.python_version()}, {sys.executable}")
    facts = None
    if importlib.util.find_spec("paddle") is None:
        yield Check("Build", "Paddle", False, "not installed: `run` installs the release; ask again with --build")
    else:
        try:
            facts = probe_build()
            parts = f", with {', '.join(facts.compiled_with)}" if facts.compiled_with else ""
            yield Check("Build", "Paddle", True, f"{facts.version} ({facts.commit[:8]}){parts}")
        except IncompleteError as error:
            yield Check("Build", "Paddle", False, str(error))
    yield _package("Build", "torch", "not installed: --build adds it beside any Paddle")
    numpy = importlib.metadata.version("numpy")
    is_usable = Version(numpy).release < (2, 4)
    yield Check("Build", "numpy", is_usable, numpy if is_usable else f"{numpy}: Paddle needs numpy<2.4")
    devices = list(_devices(facts))
    yield from devices
    if facts is not None:
        yield from _modes(facts, {check.name for check in devices if check.ok})
    yield from _tools()


def try_workers(device: str) -> Iterator[Check]:
    try:
        ids = [None] if device == "cpu" else [card.id for card in cards_for(device, Capacity())]
    except IncompleteError as error:
        yield Check("Workers", device, False, str(error))
        return
    for number in ids:
        name = device if number is None else f"{device} {number}"
        capacity = Capacity(card_ids=None if number is None else (number,))
        try:
            with open_pool(Settings("paddle-only", device), capacity, 1) as pool:
                check = Check("Workers", name, True, pool.describe_build().hardware)
        except IncompleteError as error:
            check = Check("Workers", name, False, str(error))
        yield check


def _machine() -> Iterator[Check]:
    workers = min(default_workers(), workers_that_fit(forks=True))
    yield Check(
        "Machine", "cores", True, f"{default_workers()} usable of {os.cpu_count()}; {workers} workers by default"
    )
    budget = HostMemory(None, workers, forks=True).budget
    yield Check("Machine", "memory", budget > 2**28, f"{_gib(available_memory())} free; a case may take {_gib(budget)}")
    places = [
        ("temporary files", tempfile.gettempdir(), _SCRATCH_SPACE),
        ("build cache", str(cache_folder()), _BUILD_SPACE),
    ]
    for name, folder, needed in places:
        existing = folder
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        free, is_writable = shutil.disk_usage(existing).free, os.access(existing, os.W_OK)
        detail = f"{folder}: {_gib(free)} free" if is_writable else f"{folder} cannot be written"
        yield Check("Machine", name, is_writable and free >= needed, detail)


def _devices(facts: BuildFacts | None) -> Iterator[Check]:
    yield Check("Devices", "cpu", True, platform.machine())
    for device in [*PACKAGES, *(facts.custom_cards if facts else ())]:
        try:
            cards = find_cards(device) if device in PACKAGES else custom.find_cards(device, facts)
        except IncompleteError as error:
            yield Check("Devices", device, False, str(error))
            continue
        is_built = device not in PACKAGES or (facts is not None and device in facts.compiled_with)
        advice = "" if is_built else f"; it needs a build of {PACKAGES[device]}"
        yield Check("Devices", device, is_built, f"{len(cards)} {'cards' if len(cards) > 1 else 'card'}{advice}")
        for card in cards:
            yield Check("Devices", f"{device} {card.id}", is_built, _describe(card))
    if facts is not None and not facts.custom_cards:
        yield Check("Devices", "custom", False, "Paddle finds no device plug-in, installed or in CUSTOM_DEVICE_ROOT")


def _modes(facts: BuildFacts, devices: set[str]) -> Iterator[Check]:
    for mode, traits in MODES.items():
        packages = ("torch", *traits.requirements) if traits.needs_torch else traits.requirements
        missing = [f"the package {name}" for name in packages if importlib.util.find_spec(name) is None]
        if mode in _COMPILED_MODES and mode not in facts.compiled_with:
            missing.append(f"a Paddle built with {mode}")
        if mode in _COMPILED_MODES and _COMPILED_MODES[mode] not in devices:
            missing.append(f"a {_COMPILED_MODES[mode]}")
        if mode == "device" and devices == {"cpu"}:
            missing.append("a device, except to --record the CPU's outputs or check them --against others")
        yield Check("Modes", mode, not missing, f"it needs {' and '.join(missing)}" if missing else "")


def _tools() -> Iterator[Check]:
    try:
        yield Check("Tools", "Docker", True, f"engine {connect().version()['Version']}")
    except IncompleteError as error:
        yield Check("Tools", "Docker", False, f"{error}; builds then run in virtual environments")
    yield _package("Tools", "ray", "for --ray: pip install 'apitest[ray]'")
    sanitizer = find_sanitizer()
    yield Check("Tools", "compute-sanitizer", bool(sanitizer), sanitizer or "for --sanitizer: from the CUDA toolkit")


def _package(section: str, name: str, advice: str) -> Check:
    try:
        return Check(section, name, True, importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return Check(section, name, False, advice)


def _describe(card: Card) -> str:
    if card.memory is None or card.free_memory is None:
        return card.model
    return f"{card.model}, {_gib(card.free_memory)} free of {_gib(card.memory)}"


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
