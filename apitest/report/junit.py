"""JUnit XML: findings are failures, and whatever was not checked is skipped."""

from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from apitest.report.text import printable
from apitest.results.store import Store
from apitest.status import FINDINGS, Status


def write_results(store: Store, out: TextIO) -> None:
    counts = store.counts()
    failures = sum(counts[status] for status in FINDINGS)
    skipped = counts.total() - failures - counts[Status.PASS]
    out.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n')
    out.write(f'<testsuite name={quoteattr(store.provenance.title)} tests="{counts.total()}"')
    out.write(f' failures="{failures}" errors="0" skipped="{skipped}">\n')
    for result in store.results():
        name = printable(f"{result.case} [{result.mode}, {result.variation}]")
        test = Element("testcase", classname=printable(result.api), name=name, time=f"{result.seconds:.6f}")
        message = printable(f"{result.status}: {result.message}")
        if result.status in FINDINGS:
            SubElement(test, "failure", type=result.status.value, message=message).text = printable(result.detail)
        elif result.status is not Status.PASS:
            SubElement(test, "skipped", message=message)
        out.write(tostring(test, encoding="us-ascii", xml_declaration=False).decode() + "\n")
    out.write("</testsuite>\n</testsuites>\n")
