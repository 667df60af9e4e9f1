"""The options of `run`, which `compare` and `bisect` pass on to it."""

import functools
import inspect
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from apitest.cli import options
from apitest.cli.options import comma_list, one_of
from apitest.core.errors import UsageError
from apitest.core.settings import AMP_DTYPES, MODES, VARIATIONS, Capacity, Settings, Tolerance, traits_of

_SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
_MODE = f"One of {', '.join(MODES)}, or a plug-in's. run and compare take several, with commas."
_TIME_LIMIT = "Time limit for each stage of a case.  [default: 30, plus 10 a million elements]"


@dataclass(frozen=True)
class RunOptions:
    """Each field is a flag of the same name."""

    mode: Annotated[str, Option(metavar="MODE", help=_MODE)] = "accuracy"
    device: Annotated[str, Option(metavar="DEVICE", help="cpu, gpu, xpu, or a custom device such as npu.")] = "cpu"
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Worker processes.  [default: one a core]")] = None
    timeout: Annotated[float | None, Option(metavar="SECONDS", help=_TIME_LIMIT)] = None
    seed: Annotated[int, Option(metavar="N", help="Seed for the input values.")] = 0
    vary: Annotated[str, Option(metavar="LIST", help=f"Any of {', '.join(VARIATIONS)}, with commas, or all.")] = "plain"
    shard: Annotated[str | None, Option(metavar="I/N", help="Run part I of N, counted from 1.")] = None
    max_elements: Annotated[int | None, Option(min=0, metavar="N", help="Record larger cases as too_big.")] = None
    plugin: Annotated[list[Path] | None, Option(metavar="FILE", help="Adds APIs or modes; may be repeated.")] = None
    known: options.KnownFile = None

    atol: Annotated[float | None, Option(min=0, metavar="X", help="A fixed absolute tolerance.")] = None
    rtol: Annotated[float | None, Option(min=0, metavar="X", help="A fixed relative tolerance.")] = None
    bitwise: Annotated[bool, Option("--bitwise", help="Require the same bits as the reference.")] = False
    tolerances: Annotated[Path | None, Option(metavar="FILE", help="YAML with fixed tolerances for some APIs.")] = None

    amp: Annotated[bool, Option("--amp", help="Run both sides under mixed precision.")] = False
    amp_dtype: Annotated[str, Option(metavar="DTYPE", help=f"For --amp: {' or '.join(AMP_DTYPES)}.")] = "float16"
    dynamic_shapes: Annotated[bool, Option("--dynamic-shapes", help="In a graph, leave dimensions open.")] = False
    reference_device: Annotated[str, Option(metavar="DEVICE", help="Where torch runs: cpu or gpu.")] = "cpu"
    record: Annotated[Path | None, Option(metavar="DIR", help="In mode device: save the full outputs here.")] = None
    against: Annotated[Path | None, Option(metavar="DIR", help="In mode device: check against saved outputs.")] = None
    sanitizer: Annotated[str | None, Option(metavar="TOOL", help="On a GPU: run under compute-sanitizer.")] = None

    threads: Annotated[int, Option(min=1, metavar="N", help="Compute threads in each worker.")] = 1
    memory: Annotated[str | None, Option(metavar="SIZE", help="Host memory for cases.  [default: most of it]")] = None
    cards: Annotated[int | None, Option(min=1, metavar="N", help="How many cards to use.  [default: all]")] = None
    card_ids: Annotated[str | None, Option(metavar="LIST", help="Which cards to use, as in 0,2-3.")] = None
    workers_per_card: Annotated[str, Option(metavar="N", help="A number, or auto: as memory allows.")] = "1"
    worker_memory: Annotated[str | None, Option(metavar="SIZE", help="What a worker needs on a card.")] = None
    budget: Annotated[str | None, Option(metavar="TIME", help="Run the most varied cases first, for so long.")] = None
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Spread the cases over a Ray cluster.")] = None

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

    def learn_plugins(self) -> None:
        """In the build's own environment, where the plug-ins can be loaded, and their modes checked."""
        from apitest.plugins.plugin_discovery import learn

        learn(self.plugin or [], self.timeout)
        comma_list("--mode", self.mode, MODES)
        self.check()

    def modes(self) -> list[str]:
        return list(dict.fromkeys(mode.strip() for mode in self.mode.split(",")))

    def settings_of(self, mode: str, explain: bool = False) -> Settings:
        """For one of several modes."""

        def start_up(name: str) -> object:
            return traits_of(name).needs_torch, traits_of(name).environment

        alike = tuple(other for other in self.modes() if start_up(other) == start_up(mode))
        return replace(replace(self, mode=mode).settings(explain), preloaded_modes=alike if len(alike) > 1 else ())

    def frameworks(self) -> list[str]:
        return ["paddle", "torch"] if any(traits_of(mode).needs_torch for mode in self.modes()) else ["paddle"]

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
            card_ids=None if self.card_ids is None else options.id_list("--card-ids", self.card_ids),
            workers_per_card=None if self.workers_per_card == "auto" else int(self.workers_per_card),
            worker_memory=options.size_in_bytes("--worker-memory", self.worker_memory) if self.worker_memory else None,
            memory=options.size_in_bytes("--memory", self.memory) if self.memory else None,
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
        return None if self.budget is None else options.duration_in_seconds("--budget", self.budget)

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
        if tolerances and not traits_of(self.mode).compares:
            raise UsageError(f"{self.mode} compares no values, so it takes no tolerance")
        return tolerances


def takes_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer a flag for each field of `RunOptions`, in place of the command's keyword `chosen`."""
    signature = inspect.signature(command)
    flags = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for field in fields(RunOptions)
    ]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        chosen = RunOptions(**{flag.name: given.pop(flag.name) for flag in flags})
        chosen.check()
        command(**given, chosen=chosen)

    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "chosen"] + flags
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
