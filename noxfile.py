"""Entry points for people and for CI. Each session is a call into apitest or one of its checkers."""

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"


def install(session: nox.Session, target: str = ".") -> None:
    session.install("--constraint", "constraints.txt", "--editable", target)


@nox.session
def regression(session: nox.Session) -> None:
    """Compare two builds on the smoke suite. After --: [--gate] [A B [SOURCE ...]] [options of apitest compare]."""
    install(session)
    arguments = [argument for argument in session.posargs if argument != "--gate"]
    if not arguments or arguments[0].startswith("-"):
        arguments[:0] = str(session.run("python", "tools/default_pair.py", silent=True, log=False)).split()
    # Status 1 means that the comparison completed and found regressions.
    session.run("apitest", "compare", *arguments, success_codes=[0] if "--gate" in session.posargs else [0, 1])


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests on the release build of Paddle. Arguments after -- go to pytest."""
    install(session, ".[test]")
    session.run("python", "tools/install_frameworks.py", "paddle", "torch")
    session.run("pytest", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy and import-linter on the source."""
    install(session, ".[lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")
    session.run("python", "tools/install_frameworks.py", "torch")
    session.run("mypy")


@nox.session
def corpus(session: nox.Session) -> None:
    """Make the built-in suites anew. After --: --build BUILD and --out DIR, for another Paddle or another place."""
    install(session)
    session.run("apitest", "cases", "generate", "--out", "apitest/cases/suites", *session.posargs)


@nox.session(name="known-bugs")
def known_bugs(session: nox.Session) -> None:
    """Measure how many real Paddle bugs are caught, on each release that has or lacks them."""
    install(session)
    session.run("python", "benchmarks/known_bugs.py", *session.posargs)
