"""The folder of `apitest model`.

programs.txt, programs.txt.trace/   the trace; that folder also has steps.cases and backward.cases (see replaying.py)
launches/                           the script's kernel launches, a file for each process
replays.json                        for each case, what it launches and which cases its steps became
base/, head/                        run folders
"""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from apitest.cases.recordings import TraceFolder
from apitest.core.errors import UsageError
from apitest.system.writing import write_whole

FORMAT_VERSION = 1
_MARK = ".apitest-model"


@dataclass
class Replay:
    """A case, as it ran on the first build."""

    launches: dict[str, int]
    # For a program: each step's position in it, and its own case.
    steps: list[tuple[int, str]] = field(default_factory=list)
    # The name of its last step that could be a loss.
    loss: str = ""
    # The case that ends in `backward()` of that loss, if one was needed.
    with_backward: str = ""


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def programs(self) -> Path:
        return self.path / "programs.txt"

    @property
    def trace(self) -> TraceFolder:
        return TraceFolder.beside(self.programs)

    @property
    def steps(self) -> Path:
        return self.trace.path / "steps.cases"

    @property
    def backward_passes(self) -> Path:
        return self.trace.path / "backward.cases"

    @property
    def launches(self) -> Path:
        return self.path / "launches"

    @property
    def runs(self) -> tuple[Path, Path]:
        return self.path / "base", self.path / "head"

    def require_unused(self) -> None:
        """The model may have changed, so earlier results are never resumed."""
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"--out {self.path} is a file, not a folder")
        has_only_an_attempt = (self.path / _MARK).exists() and not any(self.path.glob("*/results.sqlite"))
        if self.path.is_dir() and any(self.path.iterdir()) and not has_only_an_attempt:
            raise UsageError(f"--out {self.path} is not empty, and `model` never resumes; choose another folder")

    def create(self) -> None:
        self.require_unused()
        for left in filter(Path.is_dir, (self.trace.path, self.launches)):
            shutil.rmtree(left)
        self.path.mkdir(parents=True, exist_ok=True)
        for left in (self.programs, self.path / "replays.json"):
            left.unlink(missing_ok=True)
        (self.path / _MARK).touch()

    def replays(self) -> dict[str, Replay]:
        if not (file := self.path / "replays.json").exists():
            return {}
        return {text: Replay(**facts) for text, facts in json.loads(file.read_bytes())["cases"].items()}

    def set_replays(self, replays: dict[str, Replay]) -> None:
        stored = {"version": FORMAT_VERSION, "cases": {text: asdict(replay) for text, replay in replays.items()}}
        write_whole(self.path / "replays.json", json.dumps(stored).encode())


def cases_in(file: Path) -> list[str]:
    """Of a file that the tracer wrote, whose lines are canonical."""
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
