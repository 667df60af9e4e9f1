"""The HTML report in headless Chromium."""

import os
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from apitest.report.matrix import report_matrix
from apitest.results.grid import GridCell
from tests.command_line import make_run, result, unary
from tests.reporting import command

HOSTILE = """</pre></script><script>window.ran=1</script><img src=x onerror="window.ran=1">'"&amp; {{ 7*7 }} $(id)"""
VALUES = "tensor 1: float32[2]\n    [1. 2.]\noutput, expected: float32[2]\n    [3. 4.]\noutput, actual: float32[2]\n    [5. 6.]"
WRONG = [result(unary("sin", n), "mismatch", message="output: wrong", detail=VALUES, error=0.5) for n in (2, 30, 400)]
ATTACK = result(f"paddle.abs(name='{HOSTILE}', )", "crash", message=HOSTILE, detail=HOSTILE)
MANY = [result(unary(f"op_{letter}"), "paddle_error", message="x" * 300) for letter in "abcdefghijklmn"]
HEAD = [*WRONG, ATTACK, *MANY, result(unary("tan"), "flaky")]
TIMED = result(unary("exp"), "pass", "performance", seconds=0.1, measures={"forward": 2e-3, "torch_forward": 1e-3})


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, parts = tmp_path_factory.mktemp("it's a page"), {"accuracy": True, "performance": True}
    base = make_run(folder / "base", [TIMED, *(result(it.case, "pass", error=1e-7) for it in HEAD)], parts=parts)
    head = make_run(folder / "head", [TIMED, *HEAD], paddle=f"3.4 {HOSTILE}", parts=parts)
    command("diff", base, head, "--html", folder / "diff.html", "--earlier", base)
    command("report", head, "--html", folder / "run.html")
    cells = [GridCell("old.a", "old", "cpu", "a", base), GridCell("new.a", "new", "cpu", "a", head, base="old.a")]
    report_matrix([*cells, GridCell("new.b", "new", "cpu", "b", None, (HOSTILE,))], folder)
    return folder


@pytest.fixture
def visit(browser, folder):
    """Opens a page, and afterwards checks that it made no error and asked for no other file."""
    contexts, problems = [], []

    def open_page(name, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page, address = contexts[-1].new_page(), (folder / name).as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.goto(address)
        return page

    expect.set_options(timeout=30_000)
    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def test_search_filter_open_and_copy(visit, folder):
    page = visit("diff.html")
    groups = page.locator(".group:visible")
    expect(page.locator("h1")).to_have_text("18 broken (18 regressions in 16 APIs)")
    expect(groups).to_have_count(11)
    page.locator("#broken .more").click()
    expect(groups).to_have_count(17)

    page.select_option("#status", "paddle_error")
    expect(groups).to_have_count(14)
    expect(groups.first.locator(".case")).to_be_hidden()
    groups.first.locator("summary").first.click()
    expect(groups.first.locator(".case")).to_have_text(unary("op_a"))
    page.fill("#search", "SIN")
    expect(page.locator("#nothing")).to_be_visible()
    page.click("#clear")
    page.select_option("#section", "flaky")
    expect(groups).to_contain_text(["paddle.tan"])
    page.click("#clear")

    page.fill("#search", WRONG[2].id)
    expect(groups).to_have_count(1)
    found = page.locator(".found")
    expect(found.locator(".values pre:visible")).to_have_text(["float32[2] [3. 4.]", "float32[2] [5. 6.]"])
    found.locator(".copy").click()
    expect(found.locator(".copy")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert shlex.split(copied) == ["apitest", "repro", str(folder / "head"), WRONG[2].id]


def test_plots_and_trend(visit):
    page = visit("diff.html")
    titles = ["Error by API", "Forward speed by API", "Time by API"]
    expect(page.locator(".plot h3")).to_have_text(titles)
    paddle, torch = (page.locator(f'.plot:nth-child(2) [title="{name}"]') for name in ("head: 2 ms", "torch: 1 ms"))
    assert torch.bounding_box()["x"] < paddle.bounding_box()["x"]
    expect(page.locator(".bars b")).to_have_text(["0", "18"])


@pytest.mark.parametrize(("name", "scheme"), [("run.html", "light"), ("diff.html", "dark"), ("report.html", "light")])
def test_hostile_text_stays_text_and_fits_a_narrow_screen(visit, name, scheme):
    # With the page's own policy off, markup that got through would run.
    page = visit(name, bypass_csp=True, color_scheme=scheme, viewport={"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.fill("#search", "onerror")
    expect(page.locator(".message:visible")).to_have_text(HOSTILE)
    assert shlex.split(page.locator(".command code:visible").nth(1).inner_text())[-1] == ATTACK.case
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    is_white = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert is_white == (scheme == "light")


def test_the_grid_shows_a_missing_cell_and_filters_by_cell(visit):
    page = visit("report.html")
    expect(page.locator(".cell b")).to_have_text(["complete", "18 broken, incomplete", "missing"])
    page.click('[data-cell="new.a"]')
    expect(page.locator(".group:visible")).to_have_count(17)
    page.select_option("#cell", "old.a")
    expect(page.locator(".group:visible")).to_have_count(0)


def test_it_reads_without_its_script(visit):
    page = visit("run.html", java_script_enabled=False)
    expect(page.locator(".group:visible")).to_have_count(17)
    expect(page.locator("#search")).to_be_hidden()
