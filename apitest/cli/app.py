import importlib
import importlib.util
import signal
import sys
from typing import Annotated

import typer

import apitest
from apitest.errors import ApitestError, Exit

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
# Each command is the function of its name in one of these modules; a group is the module's own `app`.
_COMMANDS = {
    "run": "run",
    "compare": "compare",
    "diff": "results",
    "report": "results",
    "export": "results",
    "merge": "results",
    "repro": "repro",
    "bisect": "bisect",
    "trace": "trace",
    "coverage": "coverage",
    "convert": "convert",
    "doctor": "doctor",
    "engine": "engine",
}
_GROUPS = ("cases", "known", "matrix")
for name, module in _COMMANDS.items():
    module = f"apitest.cli.{module}"
    if importlib.util.find_spec(module) and (command := getattr(importlib.import_module(module), name, None)):
        app.command(context_settings=getattr(command, "context_settings", None))(command)
for name in _GROUPS:
    if importlib.util.find_spec(f"apitest.cli.{name}"):
        app.add_typer(importlib.import_module(f"apitest.cli.{name}").app, name=name)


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
