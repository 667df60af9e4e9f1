import errno
import importlib
import io
import os
import signal
import sys
from select import POLLERR, poll
from typing import Annotated

import typer

import apitest
from apitest.cli.findings import bisect, convert, repro
from apitest.cli.fuzz import fuzz
from apitest.cli.inspecting import coverage, doctor, trace
from apitest.cli.model import model, model_task
from apitest.cli.reporting import diff, export, history, merge, report
from apitest.cli.running import compare, engine, run, select
from apitest.core.errors import ApitestError, Exit, IncompleteError
from apitest.system.interrupts import unwinding_on_interrupt

# In the order of `--help`.
_COMMANDS = (
    run,
    compare,
    fuzz,
    model,
    diff,
    report,
    history,
    export,
    merge,
    repro,
    bisect,
    trace,
    coverage,
    convert,
    doctor,
    engine,
)
# Each group is the `app` of the module of its name.
_GROUPS = ("cases", "known", "matrix")
# The flags of `engine` go to argparse as they are.
_UNPARSED = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
# With these the path was right, and the disk is at fault.
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
# What a shell shows for any tool whose reader has gone.
_CUT_SHORT = 128 + signal.SIGPIPE


def make_app(arguments: list[str]) -> typer.Typer:
    """If the arguments name a command, only that one is loaded."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    single = {command.__name__: command for command in _COMMANDS}
    names = (*single, *_GROUPS)
    for name in [word for word in arguments[:1] if word in names] or names:
        if name in _GROUPS:
            app.add_typer(importlib.import_module(f"apitest.cli.{name}").app, name=name)
        else:
            app.command(context_settings=_UNPARSED if name == "engine" else None)(single[name])
    if arguments[:1] == ["model-task"]:
        app.command()(model_task)
    if arguments[:1] == ["select"]:
        app.command()(select)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"apitest {apitest.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The correctness scanner for PaddlePaddle: what did this build break?

    Exit status: 0 clean; 1 findings or regressions; 2 bad usage or unusable input; 3 incomplete.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale, what is printed can be read back. A path's undecodable bytes come out as they went in.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app = make_app(sys.argv[1:])
        with unwinding_on_interrupt():
            _run(app)
    except ApitestError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error),
            Exit.USAGE if error.filename and error.errno not in _DISK_TROUBLE else Exit.INCOMPLETE,
        )
    except Exception:
        # Python's own status for an uncaught exception is 1, which here would mean findings.
        sys.excepthook(*sys.exc_info())
        _fail("this is a fault in apitest itself; please report it", Exit.INCOMPLETE)


def _run(app: typer.Typer) -> None:
    try:
        app(prog_name="apitest")
    except SystemExit as done:
        if done.code == 128 + signal.SIGINT:
            raise IncompleteError("interrupted") from None
        # Typer ends with 1 for these two as well.
        if done.code == 1 and isinstance(done.__context__, (typer.Abort, BrokenPipeError)):
            if _has_lost_its_reader():
                sys.exit(_CUT_SHORT)
            raise IncompleteError("a pipe closed before the work was done") from None
        raise
    finally:
        _flush_output()


def _has_lost_its_reader() -> bool:
    """Whether the broken pipe is standard output, as under `| head`."""
    output = poll()
    output.register(1, POLLERR)
    return bool(output.poll(0))


def _flush_output() -> None:
    """Left to Python's exit, a failure would print a warning and end with status 120."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            sys.exit(_CUT_SHORT)
        raise IncompleteError(f"standard output: {error.strerror}") from None


def _fail(message: str, status: Exit) -> None:
    print(f"apitest: {message}", file=sys.stderr)
    sys.exit(int(status))
