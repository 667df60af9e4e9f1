"""Compiling a plug-in's C++ or CUDA operators, once for each Paddle build and version of the source."""

import importlib.util
import logging
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType

import paddle
import xxhash
from filelock import FileLock
from paddle.utils import cpp_extension

from apitest.core.errors import IncompleteError, UsageError
from apitest.plugins.loading import note_source
from apitest.system.cache import cache_folder

_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")
# Operators need none of pybind11, whose headers are most of the compiler's time.
_FLAGS = ("-DPADDLE_NO_PYTHON",)
_MOST_ERRORS_SHOWN = 8

_loaded: dict[str, ModuleType] = {}


def load_operators(*sources: str | Path, flags: Sequence[str] = ()) -> ModuleType:
    """A module with a function for each `PD_BUILD_OP` in the sources, whose paths start at the calling file."""
    beside = Path(sys._getframe(1).f_globals.get("__file__", "x")).parent
    paths = [(beside / source).resolve() for source in sources]
    if not paths:
        raise ValueError("load_operators needs a source file")
    headers = {path for source in paths for path in source.parent.rglob("*") if path.suffix in _HEADER_SUFFIXES}
    content = b"\0".join([*(path.read_bytes() for path in (*paths, *sorted(headers))), *map(str.encode, flags)])
    note_source(content)
    name = f"operators_{xxhash.xxh3_64_hexdigest(content + _build_identity())}"
    if name not in _loaded:
        _loaded[name] = _load(name, paths, [*_FLAGS, *flags])
    return _loaded[name]


def _build_identity() -> bytes:
    """The library's time tells apart builds that a developer compiles from one commit."""
    library = Path(paddle.base.core.libpaddle.__file__)
    return f"{paddle.__version__} {paddle.version.commit} {library} {library.stat().st_mtime_ns}".encode()


def _load(name: str, sources: list[Path], flags: list[str]) -> ModuleType:
    cache = cache_folder() / "operators"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / name
    # Paddle's Python for the operators. It is put there last, so it also says that the rest is whole.
    functions = folder / "functions.py"
    with FileLock(cache / f"{name}.lock"):
        if functions.exists():
            cpp_extension.load_op_meta_info_and_register_op(str(folder / name / f"{name}.so"))
        else:
            _compile(name, sources, flags, folder).rename(functions)
    spec = importlib.util.spec_from_file_location(name, functions)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _compile(name: str, sources: list[Path], flags: list[str], folder: Path) -> Path:
    """Also registers the operators in this process. Returns the file of their Python functions."""
    compiler = os.environ.get("CXX", "g++").split()[0]
    if shutil.which(compiler) is None:
        raise IncompleteError(f"compiling {sources[0].name} needs the C++ compiler {compiler}, which is not installed")
    print(f"Compiling {sources[0].name} for Paddle {paddle.__version__}", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    log = folder / "compiler.log"
    try:
        with _printing_to(log):
            cpp_extension.load(name, [*map(str, sources)], flags, flags, build_directory=str(folder), verbose=True)
    except Exception as error:
        errors = [line for line in log.read_text("utf-8", "replace").splitlines() if "error" in line.lower()]
        shown = "\n".join(errors[:_MOST_ERRORS_SHOWN]) or str(error)
        raise UsageError(
            f"{sources[0].name} does not compile for Paddle {paddle.__version__} ({log}):\n{shown}"
        ) from None
    return next((folder / name).glob(f"{name}_[0-9]*.py"))


@contextmanager
def _printing_to(path: Path) -> Iterator[None]:
    saved = {number: os.dup(number) for number in (1, 2)}
    with (
        open(path, "w", buffering=1, encoding="utf-8", errors="surrogateescape") as log,
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        try:
            # Paddle's loggers hold on to the standard error that they were made with.
            logging.disable(logging.INFO)
            for number in saved:
                os.dup2(log.fileno(), number)
            yield
        finally:
            logging.disable(logging.NOTSET)
            for number, original in saved.items():
                os.dup2(original, number)
                os.close(original)
