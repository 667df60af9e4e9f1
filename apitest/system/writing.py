"""Writing a file whole or not at all, with errors that name it."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

_PARTIAL = ".partial"


def write_whole(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced before all are on the disk."""
    with ExitStack() as files:
        for path, content in contents.items():
            file = files.enter_context(replacing(path))
            file.write(content)
            file.flush()
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """What is written takes the file's place when the block ends. A device or a pipe is written to as it is."""
    with naming(path):
        if path.exists() and (descriptor := _descriptor_of(path)) is not None:
            # Opening `/dev/stdout` anew would write over what is in a file that it is redirected to.
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as file:
                yield file
        elif path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
        else:
            yield from _beside(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error of a write, as on a full disk, names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.filename is None or str(error.filename).endswith(_PARTIAL):
            error.filename = str(path)
        raise


def _beside(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            if os.path.lexists(target):
                # A rename would take no notice of a file that is read-only.
                os.close(os.open(path, os.O_WRONLY))
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _descriptor_of(path: Path) -> int | None:
    """For `/dev/stdout`, `/dev/fd/3` and links to them."""
    while path.is_symlink():
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        path = path.parent / path.readlink()
    return None
