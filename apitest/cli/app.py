import signal
import sys
from typing import Annotated

import typer

import apitest
from apitest.cli import cases, compare, convert, coverage, results, run, trace
from apitest.errors import ApitestError, Exit

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (run.run, compare.compare, results.diff, results.export, results.merge, trace.trace, coverage.coverage):
    app.command()(command)
app.command()(convert.convert)
app.add_typer(cases.app, name="cases")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"apitest {apitest.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The correctness scanner for PaddlePaddle: what did this build break?

    Exit status: 0 clean; 1 findings or regressions; 2 bad usage or unusable input; 3 incomplete.
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="apitest")
    except ApitestError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error),
            Exit.USAGE if error.filename else Exit.INCOMPLETE,
        )
    except Exception:
        # Python's own status for an uncaught exception is 1, which here would mean findings.
        sys.excepthook(*sys.exc_info())
        _fail("this is a fault in apitest itself; please report it", Exit.INCOMPLETE)
    except SystemExit as done:
        if done.code == 128 + signal.SIGINT:
            _fail("interrupted", Exit.INCOMPLETE)
        raise


def _fail(message: str, status: Exit) -> None:
    print(f"apitest: {message}", file=sys.stderr)
    sys.exit(int(status))
