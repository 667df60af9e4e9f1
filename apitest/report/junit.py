"""JUnit XML: findings are failures, and whatever was accepted or not checked is skipped."""

from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from apitest.core.result import Result
from apitest.core.status import FINDINGS, Status
from apitest.report.text import printable
from apitest.results.run import Run


def write_results(run: Run, out: TextIO) -> None:
    # A viewer shows only this file, so a run that is incomplete must not look green in it.
    incomplete = "; ".join(run.reasons_incomplete)
    errors = int(bool(incomplete))
    failures = sum(map(run.acceptance.is_open, run.store.results(FINDINGS)))
    skipped = run.counts.total() - failures - run.counts[Status.PASS]
    totals = f'tests="{run.counts.total() + errors}" failures="{failures}" errors="{errors}"'
    seconds = f'time="{sum(tally.seconds for tally in run.tallies):.3f}"'
    out.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="apitest" {totals} {seconds}>\n')
    out.write(f'<testsuite name={_attribute(run.provenance.title)} {totals} skipped="{skipped}" {seconds}>\n')
    for result in run.store.results():
        out.write(tostring(_test_case(result, run), encoding="us-ascii", xml_declaration=False).decode() + "\n")
    if errors:
        out.write(f'<testcase classname="apitest" name="run"><error message={_attribute(incomplete)}/></testcase>\n')
    out.write("</testsuite>\n</testsuites>\n")


def _attribute(text: str) -> str:
    return quoteattr(printable(text)).encode("ascii", "xmlcharrefreplace").decode()


def _test_case(result: Result, run: Run) -> Element:
    name = printable(f"{result.case} [{result.mode}, {result.variation}]")
    test = Element("testcase", classname=printable(result.api), name=name, time=f"{result.seconds:.6f}")
    message = printable(f"{result.status}: {result.message}")
    if run.acceptance.is_open(result):
        failure = SubElement(test, "failure", type=result.status.value, message=message)
        failure.text = printable(f"id {result.id}\n{result.message}\n{result.detail}".strip())
    elif result.status is not Status.PASS:
        entry = run.acceptance.entry_for(result)
        SubElement(test, "skipped", message=printable(f"accepted ({entry.reason}): {message}") if entry else message)
    return test
