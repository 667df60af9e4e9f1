"""The options that several commands share, and their checks."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from apitest.errors import UsageError
from apitest.settings import DEVICES, MODES, VARIATIONS, Settings, Tolerance

Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SOURCE]...", help="Case files, folders, globs, - or built-in suites.", show_default=False),
]
Cases = Annotated[list[str] | None, typer.Option("--case", metavar="TEXT", help="A case; may be repeated.")]
Mode = Annotated[str, typer.Option(metavar="MODE", help=f"One of {', '.join(MODES)}.")]
Device = Annotated[str, typer.Option(metavar="DEVICE", help=f"One of {', '.join(DEVICES)}.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Worker processes.  [default: one a core]")]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help="Time limit for each stage of a case.  [default: 30, plus 10 a million elements]"
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seed for the input values.")]
Vary = Annotated[str, typer.Option(metavar="LIST", help=f"Any of {', '.join(VARIATIONS)}, with commas, or all.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Run part I of N, counted from 1.")]
MaxElements = Annotated[int | None, typer.Option(min=0, metavar="N", help="Record larger cases as too_big.")]
Atol = Annotated[
    float | None, typer.Option(min=0, metavar="X", help="A fixed absolute tolerance, in place of the oracle's.")
]
Rtol = Annotated[
    float | None, typer.Option(min=0, metavar="X", help="A fixed relative tolerance, in place of the oracle's.")
]
Bitwise = Annotated[bool, typer.Option("--bitwise", help="Require the same bits as the reference.")]
Tolerances = Annotated[Path | None, typer.Option(metavar="FILE", help="YAML with fixed tolerances for some APIs.")]
MatrixFile = Annotated[
    Path | None, typer.Option("--matrix", metavar="FILE", help="[default: ./matrix.yaml, or the built-in one]")
]
BuildName = Annotated[
    str | None,
    typer.Option("--build", metavar="BUILD", help="Use this build, named as for compare, not the installed Paddle."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each change.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML page.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")]


@dataclass(frozen=True)
class RunOptions:
    """What `run` takes, and `compare` passes on to it. Each field is named after its flag."""

    mode: str
    device: str
    workers: int | None
    timeout: float | None
    seed: int
    vary: str
    shard: str | None
    max_elements: int | None
    atol: float | None
    rtol: float | None
    bitwise: bool
    tolerances: Path | None

    def check(self) -> None:
        """Raises for any mistake, before time goes into installs or imports."""
        self.settings()
        self.variations()
        self.shard_numbers()
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError("--timeout must be more than 0")

    def as_arguments(self) -> list[str]:
        values = ((f"--{field.name.replace('_', '-')}", getattr(self, field.name)) for field in fields(self))
        return [
            flag if value is True else f"{flag}={value}"
            for flag, value in values
            if value is not None and value is not False
        ]

    def settings(self, explain: bool = False) -> Settings:
        flags = {name: value for name, value in sorted(os.environ.items()) if name.startswith("FLAGS_")}
        mode, device = one_of("--mode", self.mode, MODES), one_of("--device", self.device, DEVICES)
        return Settings(mode, device, self.seed, self._tolerances(), flags, explain)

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
        if tolerances and self.mode == "paddle-only":
            raise UsageError("paddle-only compares no values, so it takes no tolerance")
        return tolerances


def one_of(flag: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"{flag} does not take {value!r}; choose from {', '.join(choices)}")
    return value


def comma_list(flag: str, text: str, choices: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_of(flag, item.strip(), choices) for item in text.split(",")))


def new_report_folder(name: str) -> Path:
    """A path under `reports/` that nothing has used, so that a run never resumes by accident."""
    stem = f"{re.sub(r'[^A-Za-z0-9.+-]+', '_', name)}-{datetime.now():%Y%m%d-%H%M%S}"
    folder = Path("reports", stem)
    return Path("reports", f"{stem}-{os.getpid()}") if folder.exists() else folder
