"""Fuzzes the parser with atheris, which is not a dependency. `docs/guides/contributing.md` has the command."""

import sys

import atheris

with atheris.instrument_imports(include=["apitest.cases"]):
    from tests.parser_laws import check_line

atheris.Setup(sys.argv, lambda data: check_line(data.decode(errors="replace")))
atheris.Fuzz()
