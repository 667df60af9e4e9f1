"""A folder of one device's full outputs, against which another machine can check its own.

`recording.json` says what made it. Each draw is a NumPy archive that holds its arrays as plain bytes, and a JSON
`header` that says what they are. Nothing in it is pickled.
"""

import json
import os
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from apitest.core.dtypes import NUMPY_DTYPES, Array, as_bytes, dtype_name
from apitest.core.errors import UsageError
from apitest.core.outcome import Failure, Leaf, Outcome
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.system.writing import replacing

FORMAT_VERSION = 1
_DESCRIPTION, _LOCK = "recording.json", ".lock"


@dataclass(frozen=True)
class Origin:
    paddle: str
    paddle_commit: str
    device: str
    seed: int
    amp: str | None


@dataclass(frozen=True)
class Recording:
    folder: Path
    origin: Origin

    @classmethod
    def for_writing(cls, folder: Path, origin: Origin) -> "Recording":
        """An existing recording is added to, as by another shard, if the same build and settings made it."""
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"--record {folder} is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        if (names := set(os.listdir(folder))) and not names & {_DESCRIPTION, _LOCK}:
            raise UsageError(f"--record {folder} holds other files; choose an empty folder")
        with FileLock(folder / _LOCK):
            if not (folder / _DESCRIPTION).exists():
                with replacing(folder / _DESCRIPTION) as file:
                    file.write(json.dumps({"version": FORMAT_VERSION, **asdict(origin)}, indent=2).encode())
        _require_same(f"--record {folder}", _read_origin(folder), origin, list(asdict(origin)))
        return cls(folder, origin)

    @classmethod
    def for_reading(cls, folder: Path, reader: Origin) -> "Recording":
        origin = _read_origin(folder)
        _require_same(f"--against {folder}", origin, reader, ["seed", "amp"])
        return cls(folder, origin)

    def save(self, text: str, draw: Draw, result: Outcome | Failure) -> None:
        arrays: dict[str, Any] = {}
        header: dict[str, Any] = {"case": text, "inputs": _digest(draw)}
        if isinstance(result, Failure):
            header["failure"] = _describe_failure(result)
        else:
            header["outputs"] = [_describe_leaf(leaf, arrays) for leaf in result.outputs]
            header["gradients"] = [_describe_leaf(leaf, arrays) for leaf in result.gradients]
            header["backward_failure"] = result.backward_failure and _describe_failure(result.backward_failure)
            header |= {"returned": result.returned, "damaged": result.damaged, "storages": result.damaged_storages}
        # A worker can be killed at any moment, and a reader must find either the whole file or none.
        with replacing(self._path(draw)) as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)

    def load(self, draw: Draw) -> Outcome:
        """Raises `Failure` unless the recording has outputs for these very inputs."""
        path = self._path(draw)
        try:
            with np.load(path, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["inputs"] != _digest(draw):
                    advice = "record it again with this version of apitest and NumPy"
                    raise Failure(Status.INPUT_ERROR, Stage.INPUTS, f"it was recorded with other inputs; {advice}")
                if "failure" in header:
                    raise _read_failure(header["failure"])
                return Outcome(
                    [_read_leaf(leaf, archive) for leaf in header["outputs"]],
                    [_read_leaf(leaf, archive) for leaf in header["gradients"]],
                    header["backward_failure"] and _read_failure(header["backward_failure"]),
                    header["returned"],
                    header["damaged"],
                    damaged_storages=header.get("storages", []),
                )
        except FileNotFoundError:
            raise Failure(Status.NO_REFERENCE, Stage.REFERENCE, "the recording does not have this case") from None
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            message = f"{path} is damaged ({type(error).__name__}); record or copy it again"
            raise Failure(Status.REFERENCE_ERROR, Stage.REFERENCE, message) from None

    def _path(self, draw: Draw) -> Path:
        """The key follows from the case, the seed and the draw. The note parts draws that share their values."""
        order = f"|{draw.order}" if draw.order > 1 else ""
        name = xxhash.xxh3_128_hexdigest(f"{draw.api}|{draw.key}|{draw.note}{order}".encode(errors="replace"))
        return self.folder / name[:2] / f"{name[2:]}.npz"


def _read_origin(folder: Path) -> Origin:
    path = folder / _DESCRIPTION
    try:
        facts = json.loads(path.read_bytes())
        if (version := facts.pop("version")) != FORMAT_VERSION:
            raise UsageError(f"{path} has format version {version}, and this apitest reads {FORMAT_VERSION}")
        return Origin(**facts)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{folder} is not a recording: it has no {_DESCRIPTION}; make one with --record") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged") from None


def _require_same(what: str, recorded: Origin, own: Origin, names: list[str]) -> None:
    pairs = [(name, getattr(recorded, name), getattr(own, name)) for name in names]
    if conflicts := [
        f"{name.replace('_', ' ')} {theirs}, not {ours}" for name, theirs, ours in pairs if theirs != ours
    ]:
        raise UsageError(f"{what} was recorded with {'; '.join(conflicts)}".replace("amp None", "no --amp"))


def _digest(draw: Draw) -> str:
    digest = xxhash.xxh3_64()
    for operand in draw.operands:
        digest.update(b"gradient" if operand.needs_grad else b"constant")
        digest.update(as_bytes(operand.values).data)
    return digest.hexdigest()


def _describe_leaf(leaf: Leaf, arrays: dict[str, Array]) -> Any:
    if not isinstance(leaf, np.ndarray):
        return leaf
    if dtype_name(leaf) not in NUMPY_DTYPES:
        return str(leaf)
    name = str(len(arrays))
    arrays[name] = as_bytes(leaf)
    return {"array": name, "dtype": dtype_name(leaf), "shape": leaf.shape}


def _read_leaf(described: Any, archive: Any) -> Leaf:
    if described is None or isinstance(described, str):
        return described
    array: Array = archive[described["array"]].view(NUMPY_DTYPES[described["dtype"]]).reshape(described["shape"])
    return array


def _describe_failure(failure: Failure) -> list[str]:
    return [str(failure.status), str(failure.stage), failure.message]


def _read_failure(described: list[str]) -> Failure:
    status, stage, message = described
    return Failure(Status(status), Stage(stage), message)
