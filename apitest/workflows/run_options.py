"""The options of `run`, which `compare` and `bisect` pass on to it. Each reader of a value names its flag in errors."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from apitest.core.errors import UsageError
from apitest.core.modes import MODES, mode_of
from apitest.core.settings import AMP_DTYPES, VARIATIONS, Capacity, Settings, Tolerance
from apitest.core.status import Status

KNOWN_HELP = "Accepted findings.  [default: reports/known.yaml]"
_SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
_MODE = f"One of {', '.join(MODES)}, or a plug-in's. run and compare take several, with commas."
_TIME_LIMIT = "Time limit for each stage of a case.  [default: 30, plus 10 a million elements]"
_BYTES = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Flag:
    """How the command line shows a field. A switch has no `metavar`."""

    metavar: str | None
    help: str
    least: int | None = None


@dataclass(frozen=True)
class RunOptions:
    """Each field is a flag of the same name."""

    mode: Annotated[str, Flag("MODE", _MODE)] = "accuracy"
    device: Annotated[str, Flag("DEVICE", "cpu, gpu, xpu, or a custom device such as npu.")] = "cpu"
    workers: Annotated[int | None, Flag("N", "Worker processes.  [default: one a core]", least=1)] = None
    timeout: Annotated[float | None, Flag("SECONDS", _TIME_LIMIT)] = None
    seed: Annotated[int, Flag("N", "Seed for the input values.")] = 0
    vary: Annotated[str, Flag("LIST", f"Any of {', '.join(VARIATIONS)}, with commas, or all.")] = "plain"
    shard: Annotated[str | None, Flag("I/N", "Run part I of N, counted from 1.")] = None
    max_elements: Annotated[int | None, Flag("N", "Record larger cases as too_big.", least=0)] = None
    plugin: Annotated[list[Path] | None, Flag("FILE", "Adds APIs or modes; may be repeated.")] = None
    known: Annotated[Path | None, Flag("FILE", KNOWN_HELP)] = None

    atol: Annotated[float | None, Flag("X", "A fixed absolute tolerance.", least=0)] = None
    rtol: Annotated[float | None, Flag("X", "A fixed relative tolerance.", least=0)] = None
    bitwise: Annotated[bool, Flag(None, "Require the same bits as the reference.")] = False
    tolerances: Annotated[Path | None, Flag("FILE", "YAML with fixed tolerances for some APIs.")] = None

    amp: Annotated[bool, Flag(None, "Run both sides under mixed precision.")] = False
    amp_dtype: Annotated[str, Flag("DTYPE", f"For --amp: {' or '.join(AMP_DTYPES)}.")] = "float16"
    dynamic_shapes: Annotated[bool, Flag(None, "In a graph, leave dimensions open.")] = False
    reference_device: Annotated[str, Flag("DEVICE", "Where torch runs: cpu or gpu.")] = "cpu"
    record: Annotated[Path | None, Flag("DIR", "In mode device: save the full outputs here.")] = None
    against: Annotated[Path | None, Flag("DIR", "In mode device: check against saved outputs.")] = None
    sanitizer: Annotated[str | None, Flag("TOOL", "On a GPU: run under compute-sanitizer.")] = None

    threads: Annotated[int, Flag("N", "Compute threads in each worker.", least=1)] = 1
    memory: Annotated[str | None, Flag("SIZE", "Host memory for cases.  [default: most of it]")] = None
    cards: Annotated[int | None, Flag("N", "How many cards to use.  [default: all]", least=1)] = None
    card_ids: Annotated[str | None, Flag("LIST", "Which cards to use, as in 0,2-3.")] = None
    workers_per_card: Annotated[str, Flag("N", "A number, or auto: as memory allows.")] = "1"
    worker_memory: Annotated[str | None, Flag("SIZE", "What a worker needs on a card.")] = None
    budget: Annotated[str | None, Flag("TIME", "Run the most varied cases first, for so long.")] = None
    ray: Annotated[str | None, Flag("ADDRESS", "Spread the cases over a Ray cluster.")] = None

    def check(self) -> None:
        """Raises for any mistake, before time goes into installs or imports."""
        for mode in self.modes():
            self.settings_of(mode)
        self.capacity()
        self.variations()
        self.shard_numbers()
        self.budget_seconds()
        if self.known is not None and not self.known.is_file():
            raise UsageError(f"--known {self.known}: no such file")
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError("--timeout must be more than 0")

    def load_plugin_names(self) -> None:
        """In the build's own environment, where the plug-ins can be loaded, and their modes checked."""
        from apitest.plugins.plugin_discovery import discover_plugins

        discover_plugins(self.plugin or [], self.timeout)
        comma_list("--mode", self.mode, MODES)
        self.check()

    def modes(self) -> list[str]:
        return list(dict.fromkeys(mode.strip() for mode in self.mode.split(",")))

    def settings_of(self, mode: str, explain: bool = False) -> Settings:
        """For one of several modes."""

        def start_up(name: str) -> object:
            return mode_of(name).needs_torch, mode_of(name).environment

        alike = tuple(other for other in self.modes() if start_up(other) == start_up(mode))
        return replace(replace(self, mode=mode).settings(explain), preloaded_modes=alike if len(alike) > 1 else ())

    def run_arguments(self, out: Path, sources: Sequence[str] = (), cases: Sequence[str] = ()) -> list[str]:
        """The arguments of `apitest run`, in the form that `Runner.run` asks for."""
        return [*self.as_arguments(), *(f"--case={text}" for text in cases), f"--out={out}", "--", *sources]

    def as_arguments(self) -> list[str]:
        arguments = []
        for field in fields(self):
            flag, value = f"--{field.name.replace('_', '-')}", getattr(self, field.name)
            if value != field.default:
                items = value if isinstance(value, list) else [value]
                arguments += [flag if item is True else f"{flag}={item}" for item in items]
        return arguments

    def settings(self, explain: bool = False) -> Settings:
        self._check_mode()
        for path in self.plugin or []:
            if not path.is_file():
                raise UsageError(f"--plugin {path}: no such file")
        return Settings(
            mode=self.mode,
            device=self.device,
            seed=self.seed,
            tolerances=self._tolerances(),
            flags={name: value for name, value in sorted(os.environ.items()) if name.startswith("FLAGS_")},
            explain=explain,
            amp=one_of("--amp-dtype", self.amp_dtype, AMP_DTYPES) if self.amp else None,
            dynamic_shapes=self.dynamic_shapes,
            reference_device=one_of("--reference-device", self.reference_device, ("cpu", "gpu")),
            threads=self.threads,
            plugins=tuple(str(path.absolute()) for path in self.plugin or []),
            record=str(self.record.absolute()) if self.record else None,
            against=str(self.against.absolute()) if self.against else None,
            sanitizer=self.sanitizer and one_of("--sanitizer", self.sanitizer, _SANITIZERS),
        )

    def capacity(self) -> Capacity:
        if not re.fullmatch(r"auto|[1-9]\d{0,3}", self.workers_per_card):
            raise UsageError(f"--workers-per-card takes a number from 1, or auto, not {self.workers_per_card!r}")
        capacity = Capacity(
            workers=self.workers,
            cards=self.cards,
            card_ids=None if self.card_ids is None else id_list("--card-ids", self.card_ids),
            workers_per_card=None if self.workers_per_card == "auto" else int(self.workers_per_card),
            worker_memory=size_in_bytes("--worker-memory", self.worker_memory) if self.worker_memory else None,
            memory=size_in_bytes("--memory", self.memory) if self.memory else None,
        )
        if self.device == "cpu" and capacity != Capacity(workers=capacity.workers, memory=capacity.memory):
            raise UsageError("the CPU has no cards: the options for cards need --device")
        if capacity.cards and capacity.card_ids and capacity.cards != len(capacity.card_ids):
            raise UsageError(f"--cards is {capacity.cards}, but --card-ids names {len(capacity.card_ids)}")
        return capacity

    def variations(self) -> tuple[str, ...]:
        chosen = comma_list("--vary", self.vary, (*VARIATIONS, "all"))
        return VARIATIONS if "all" in chosen else chosen

    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard)
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/4, not {self.shard!r}")
        return int(match[1]), int(match[2])

    def budget_seconds(self) -> float | None:
        return None if self.budget is None else duration_in_seconds("--budget", self.budget)

    def _check_mode(self) -> None:
        if self.mode not in MODES and not self.plugin:
            from apitest.plugins.loading import installed

            if not installed():
                one_of("--mode", self.mode, MODES)
        if not re.fullmatch(r"[A-Za-z]\w*", self.device):
            raise UsageError(f"--device takes a type such as cpu, gpu or npu, not {self.device!r}; see also --card-ids")
        if self.dynamic_shapes and self.mode in MODES and not MODES[self.mode].is_graph:
            raise UsageError(f"--dynamic-shapes is for modes that build a graph, and {self.mode} builds none")
        if (self.record or self.against) and self.mode != "device":
            raise UsageError("--record and --against need --mode device")
        if self.sanitizer and self.device != "gpu":
            raise UsageError("--sanitizer needs --device gpu")

    def _tolerances(self) -> dict[str, Tolerance]:
        tolerances = {}
        if self.tolerances is not None:
            from apitest.oracle.overrides import load_overrides

            tolerances = load_overrides(self.tolerances)
        has_numbers = self.atol is not None or self.rtol is not None
        if self.bitwise and has_numbers:
            raise UsageError("--bitwise cannot go with --atol or --rtol")
        if not math.isfinite((self.atol or 0.0) + (self.rtol or 0.0)):
            raise UsageError("--atol and --rtol must be finite")
        if self.bitwise or has_numbers:
            tolerances.setdefault("*", Tolerance(self.atol or 0.0, self.rtol or 0.0, self.bitwise))
        if tolerances and not mode_of(self.mode).compares:
            raise UsageError(f"{self.mode} compares no values, so it takes no tolerance")
        return tolerances


def new_report_folder(name: str) -> Path:
    """A path under `reports/` that nothing has used, so that a run never resumes by accident."""
    stem = f"{re.sub(r'[^A-Za-z0-9.+-]+', '_', name)}-{datetime.now():%Y%m%d-%H%M%S}"
    folder = Path("reports", stem)
    return Path("reports", f"{stem}-{os.getpid()}") if folder.exists() else folder


def one_of(flag: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"{flag} does not take {value!r}; choose from {', '.join(choices)}")
    return value


def comma_list(flag: str, text: str, choices: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_of(flag, item.strip(), choices) for item in text.split(",")))


def status_set(flag: str, text: str, choices: Iterable[Status] = Status) -> frozenset[Status]:
    return frozenset(map(Status, comma_list(flag, text, list(choices))))


def size_in_bytes(flag: str, text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])(?:i?b)?", text.strip().lower())
    if match is None or not float(match[1]):
        raise UsageError(f"{flag} takes a size such as 512M or 16G, not {text!r}")
    return int(float(match[1]) * _BYTES[match[2]])


def duration_in_seconds(flag: str, text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smh]?)", text.strip().lower())
    if match is None or not float(match[1]):
        raise UsageError(f"{flag} takes a time such as 90s, 10m or 2h, not {text!r}")
    return float(match[1]) * _SECONDS[match[2]]


def id_list(flag: str, text: str) -> tuple[int, ...]:
    ids: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part.strip())
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise UsageError(f"{flag} takes numbers and ranges such as 0,2-3, not {text!r}")
        ids += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(dict.fromkeys(ids))
