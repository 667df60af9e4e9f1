"""The HTML report in headless Chromium, or in the Firefox whose path is in TEST_FIREFOX."""

import itertools
import os
import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from apitest.report.matrix import report_matrix
from apitest.results.grid import GridCell
from tests.command_line import make_run, result, unary
from tests.report import pages
from tests.reporting import command

HOSTILE = """</pre></script><script>window.ran=1</script><img src=x onerror="window.ran=1">'"&amp; {{ 7*7 }} $(id)"""
VALUES = "tensor 1: float32[2]\n    [1. 2.]\noutput, expected: float32[2]\n    [3. 4.]\noutput, actual: float32[2]\n    [5. 6.]"
WRONG = [result(unary("sin", n), "mismatch", message="output: wrong", detail=VALUES, error=0.5) for n in (2, 30, 400)]
ATTACK = result(f"paddle.abs(name='{HOSTILE}', )", "crash", message=HOSTILE, detail=HOSTILE)
MANY = [result(unary(f"op_{letter}"), "paddle_error", message="x" * 300) for letter in "abcdefghijklmn"]
HEAD = [*WRONG, ATTACK, *MANY, result(unary("tan"), "flaky")]
TIMED = result(unary("exp"), "pass", "performance", seconds=0.1, measures={"forward": 2e-3, "torch_forward": 1e-3})
VISITS = itertools.count()
FIREFOX = os.environ.get("TEST_FIREFOX")
chromium_only = pytest.mark.skipif(bool(FIREFOX), reason="Playwright cannot set these options in a stock Firefox")


@pytest.fixture(scope="module")
def browser():
    program = FIREFOX or next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        kind, channel = (playwright.firefox, "moz-firefox") if FIREFOX else (playwright.chromium, None)
        browser = kind.launch(executable_path=program, channel=channel)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    """A new page costs more than most tests."""
    return browser.new_page()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, parts = tmp_path_factory.mktemp("it's a page"), {"accuracy": True, "performance": True}
    base = make_run(folder / "base", [TIMED, *(result(it.case, "pass", error=1e-7) for it in HEAD)], parts=parts)
    head = make_run(folder / "head", [TIMED, *HEAD], paddle=f"3.4 {HOSTILE}", parts=parts)
    command("diff", base, head, "--html", folder / "diff.html", "--earlier", base)
    command("report", head, "--html", folder / "run.html")
    cells = [GridCell("old.a", "old", "cpu", "a", base), GridCell("new.a", "new", "cpu", "a", head, base="old.a")]
    report_matrix([*cells, GridCell("new.b", "new", "cpu", "b", None, (HOSTILE,))], folder)
    before = make_run(folder / "before", [base for base, _ in pages.PAIRS], paddle="3.0.0")
    after = make_run(folder / "after", [head for _, head in pages.PAIRS])
    command("diff", before, after, "--html", folder / "all.html")
    command("diff", after, after, "--html", folder / "same.html")
    return folder


@pytest.fixture
def visit(browser, shared_page, folder):
    """Opens a page, and afterwards checks that it made no error and asked for no other file."""
    own_pages, listening, problems = [], [], []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.is_navigation_request() or problems.append(request.url),
    }

    def open_page(name="all.html", view="", width=1280, **options):
        page = browser.new_page(**options) if options else shared_page
        own_pages.extend([page] if options else [])
        if page not in listening:
            listening.append(page)
            for event, listener in listeners.items():
                page.on(event, listener)
        page.set_viewport_size({"width": width, "height": 700})
        # Another query makes it load afresh, where another view alone would not.
        page.goto(f"{(folder / name).as_uri()}?{next(VISITS)}{view}")
        return page

    expect.set_options(timeout=30_000)
    yield open_page
    for event, listener in listeners.items() if shared_page in listening else ():
        shared_page.remove_listener(event, listener)
    for page in own_pages:
        page.close()
    assert not problems


def copy(page, button):
    """What pasting then gives."""
    button.click()
    expect(button).to_have_text("Copied")
    page.fill("#search", "")
    page.press("#search", "ControlOrMeta+V")
    expect(page.locator("#search")).to_have_value(re.compile("^apitest"))
    return shlex.split(page.input_value("#search"))


def cells(rows):
    return rows.evaluate_all("(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()))")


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
    assert copy(page, found.locator(".copy")) == ["apitest", "repro", str(folder / "head"), WRONG[2].id]


def test_plots_and_trend(visit):
    page = visit("diff.html")
    titles = ["Error by API", "Forward speed by API", "Time by API"]
    expect(page.locator(".plot h3")).to_have_text(titles)
    paddle, torch = (page.locator(f'.plot:nth-child(2) [title="{name}"]') for name in ("head: 2 ms", "torch: 1 ms"))
    assert torch.bounding_box()["x"] < paddle.bounding_box()["x"]
    expect(page.locator(".bars b")).to_have_text(["0", "18"])
    expect(page.locator(".bars small")).to_contain_text("+18")


@chromium_only
@pytest.mark.parametrize(("name", "scheme"), [("run.html", "light"), ("diff.html", "dark"), ("report.html", "light")])
def test_hostile_text_stays_text_and_fits_a_narrow_screen(visit, name, scheme):
    # With the page's own policy off, markup that got through would run.
    page = visit(name, width=360, bypass_csp=True, color_scheme=scheme)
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


@chromium_only
def test_it_reads_without_its_script(visit):
    page = visit("run.html", java_script_enabled=False)
    expect(page.locator(".group:visible")).to_have_count(17)
    expect(page.locator("#search")).to_be_hidden()


def test_the_header_names_the_builds_the_gate_and_what_was_not_checked(visit):
    page = visit()
    expect(page.locator("header dt")).to_have_text(["Base", "Head", "Gate", "Not checked", "Weaker check"])
    expect(page.locator("header dd")).to_contain_text(["Paddle 3.0.0", "Paddle 3.3.1", "exit status 1: 14 broken."])
    reasons = ["8 unsupported", "1 no_reference", "1 invalid", "1 invalid but not refused"]
    assert sorted(page.locator("#coverage a").all_inner_texts()) == sorted([*reasons, "1 API"])
    for reason in reasons:
        page.locator("#coverage").get_by_text(reason, exact=True).click()
        expect(page.locator("#status")).to_have_value(reason[2:])
        expect(page.locator(".group:visible .count")).to_have_text([reason[0]])
    expect(visit("same.html").locator("#gate")).to_contain_text("Passes. It would fail on a regression")


def test_a_search_tells_an_unchecked_api_from_one_that_passed_or_never_ran(visit):
    page = visit(view="#?q=histogram")
    rows = page.locator("#apis .item:visible")
    expect(page.locator("#unchecked .message:visible")).to_have_text("no kernel for this dtype")
    assert cells(rows) == [["paddle.histogram no verdict", "0", "0", "0", "8 unsupported"]]
    page.fill("#search", "paddle.abs")
    assert cells(rows) == [["paddle.abs", "1", "0", "0", ""]]
    page.fill("#search", "paddle.kron")
    expect(page.locator("#nothing")).to_contain_text("not a pass")
    expect(rows).to_have_count(0)


def test_a_weaker_check_is_neither_a_pass_nor_unchecked(visit):
    page = visit()
    page.locator("#weaker").get_by_text("1 result", exact=True).click()
    expect(page.locator("#weak .message:visible")).to_contain_text("finite differences")
    assert cells(page.locator("#apis .item:visible")) == [["paddle.novel weaker check only", "0", "0", "1", ""]]


def test_expected_and_actual_are_a_table_around_the_worst_element(visit):
    page = visit(view=f"#?q={pages.SAMPLED.id}")
    table = cells(page.locator(".sample:visible tr"))
    assert table[:2] == [
        ["Element", "Expected float32[3, 4, 5]", "Actual float32[3, 4, 5]"],
        ["[0, 0, 0]", "0.0", "0.0"],
    ]
    assert table[-1] == ["[2, 3, 4]", "7.375", "7.375"]
    assert cells(page.locator(".worst:visible")) == [["[1, 2, 2] worst", "4.0", "-7.25"]]
    assert page.locator(".rest:visible pre").text_content() == pages.preview("tensor 1", pages.CUBE)


def test_on_a_phone_expected_and_actual_are_both_in_view(visit):
    page = visit(view=f"#?q={pages.SAMPLED.id}", width=390)
    expected, actual = (cell.bounding_box() for cell in page.locator(".worst:visible td + td").all())
    assert (expected["x"], expected["height"]) == pytest.approx((actual["x"], actual["height"]), abs=0.01)
    assert actual["x"] + actual["width"] <= 390


def test_an_old_folder_shows_whole_tensors_and_no_cut_number(visit):
    page = visit(view=f"#?q={pages.OLD.id}")
    expected, actual = page.locator(".values:visible pre").all_text_contents()
    assert actual.split() == pages.preview("", pages.OFF).split()[1:]
    *shown, end = expected.split()
    assert end == "..."
    assert shown == pages.preview("", pages.LONG).split()[1 : 1 + len(shown)]
    assert len(shown) > 30
    assert page.locator(".rest:visible pre").text_content() == pages.preview("tensor 1", pages.CUBE)


def test_numerics_label_fixes_and_what_was_not_measured(visit):
    page = visit()
    assert [row[:4] for row in cells(page.locator("#numerics .item"))] == [
        ["paddle.tile", "regressed", "1", "shape or dtype"],
        ["paddle.sqrt", "drift", "2", "9e-04"],
        ["paddle.exp", "drift", "5", "2e-07"],
        ["paddle.ceil", "drift", "1", "not measured"],
        ["paddle.floor", "fixed", "1", "5e-01"],
    ]
    expect(page.locator("#numerics > p")).to_contain_text("1 of the changes is a fix")


def test_drift_goes_by_its_largest_change(visit):
    page = visit()
    expect(page.locator("#drift .excerpt")).to_contain_text(["9e-04", "2e-07", "could not be measured"])
    expect(page.locator("#drift .case").first).to_have_text(unary("sqrt", 100))


def test_the_error_plot_gives_the_figure_of_the_findings(visit):
    rows = visit().locator(".plot").first.locator(".item")
    expect(rows.locator("> :last-child")).to_have_text(["0.97", "0.001"])
    expect(rows.locator("code")).to_have_text(["paddle.pow", "paddle.abs"])


def test_reload_back_and_forward_keep_the_view(visit):
    page = visit()
    groups = page.locator(".group:visible .apis")
    page.locator("#search").press_sequentially("tanh")
    page.select_option("#dtype", "float16")
    page.reload()
    expect(page.locator("#matches")).to_have_text("2 results in 1 group")
    page.click('nav a[href^="#broken"]')
    expect(page).to_have_url(re.compile(r"#broken\?q=tanh&dtype=float16$"))
    page.evaluate("history.go(-2)")
    expect(page.locator("#matches")).to_have_text("5 results in 1 group")
    page.evaluate("history.back()")
    expect(page.locator("#search")).to_have_value("")
    page.evaluate("history.forward()")
    expect(groups).to_have_text(["paddle.tanh"])


def test_a_link_opens_its_group_even_beyond_the_first_few(visit):
    last = visit("diff.html").locator("#broken .group").last
    expect(last).to_be_hidden()
    link, case = last.locator(".address a").get_attribute("href"), last.locator(".case").text_content()
    expect(visit("diff.html", link).locator(f"{link} .case", has_text=case)).to_be_in_viewport()


@pytest.mark.parametrize(
    ("view", "counts"),
    [
        ("dtype=float16", {"paddle.tanh": "2 of 5"}),
        ("q=float16", {"paddle.tanh": "2 of 5"}),
        ("q=bfloat16", {"paddle.tanh": "3 of 5"}),
        ("q=backward", {"paddle.sum": "3"}),
        ("q=0-size", {"paddle.sum": "3"}),
        ("q=shared+with+torch", {"paddle.prod": "9"}),
        ("status=crash", {"paddle.erf": "1"}),
        ("q=crash", {"paddle.erf": "1"}),
        ("dtype=int8", {}),
    ],
)
def test_filters(visit, view, counts):
    groups = visit(view=f"#?{view}").locator(".group:visible")
    assert dict(zip(*(groups.locator(it).all_inner_texts() for it in (".apis", ".count")), strict=True)) == counts


def test_counts_cases_numerics_and_plots_follow_the_filter(visit):
    page = visit(view="#?dtype=bfloat16")
    expect(page.locator("nav > a")).to_contain_text(["3 of 14 broken", "0 of 2 fixed"])
    expect(page.locator("#broken h2")).to_contain_text("3 of 14")
    expect(page.locator(".member:visible > summary")).to_have_text([it.case for it in pages.HALVES[2:]])
    expect(page.locator(".case:visible")).to_have_count(0)
    page = visit(view="#?q=sqrt")
    expect(page.locator("#numerics .item:visible th")).to_have_text(["paddle.sqrt"])
    page = visit(view="#?status=mismatch")
    expect(page.locator(".plot .item:visible code")).to_have_text(["paddle.pow"])


def test_a_small_report_keeps_every_case(visit):
    expect(visit().locator("#unchecked .member", has_text="histogram")).to_have_count(8)


@pytest.mark.parametrize("name", ["all.html", "report.html"])
def test_on_a_phone_no_table_hides_head(visit, name):
    page = visit(name, width=390)
    ends = page.locator("table:not(.sample)").evaluate_all(
        """(tables) => tables.map((table) =>
            Math.max(...[...table.querySelectorAll("td")].map((cell) => cell.getBoundingClientRect().right)))"""
    )
    assert len(ends) == 3
    assert max(ends) <= 390


def test_on_a_phone_a_long_button_does_not_widen_the_page(visit, folder):
    lacking = make_run(folder / "lacking", [result(it.case, "unsupported") for it in MANY])
    command("report", lacking, "--html", folder / "lacking.html")
    page = visit("lacking.html", width=340)
    expect(page.locator("#unchecked .more")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_on_a_phone_the_latest_of_many_nights_is_in_view(visit, folder):
    nights = [make_run(folder / f"nightly-{day:02}", MANY[:day], paddle=f"3.4.0.dev{day}") for day in range(1, 11)]
    command("history", *nights, "--html", folder / "history.html")
    command("report", nights[-1], *(f"--earlier={it}" for it in nights[:-1]), "--html", folder / "trend.html")
    expect(visit("trend.html", "#trend", width=390).locator(".bars b").last).to_be_in_viewport()
    page = visit("history.html", width=390)
    expect(page.locator("svg text", has_text="-10")).to_be_in_viewport()
    expect(page.locator('[data-label="Fixed"]').first).to_be_in_viewport()


def test_a_result_that_is_listed_twice_opens_in_both_places(visit, folder):
    sides = [make_run(folder / side, [pages.wrong(unary("round"), outputs=side)]) for side in ("one", "two")]
    command("diff", *sides, "--html", folder / "twice.html")
    page = visit("twice.html")
    page.click("#numerics a")
    expect(page.locator(".case:visible")).to_have_count(2)
    names = page.locator(".copy").evaluate_all("(buttons) => buttons.map((button) => button.ariaLabel)")
    assert len(set(names)) == len(names) > 2


def test_the_keyboard_keeps_its_place_and_buttons_have_their_own_names(visit):
    page = visit("diff.html")
    page.press("#broken .more", "Enter")
    expect(page.locator("#broken .group > summary").nth(10)).to_be_focused()
    page.fill("#search", "sin")
    page.press("#clear", "Enter")
    expect(page.locator("#search")).to_be_focused()
    names = page.locator(".copy").evaluate_all("(buttons) => buttons.map((button) => button.ariaLabel)")
    assert len(set(names)) == len(names) > 40


def test_the_accept_command_records_no_reason_of_its_own(visit, tmp_path):
    page, known = visit(view="#?q=tanh"), tmp_path / "known.yaml"
    _, *pasted = copy(page, page.get_by_role("button", name="Copy: accept group"))
    refused = command(*pasted, "--known", known)
    assert (refused.returncode, "--reason" in refused.stderr, known.exists()) == (2, True, False)
    assert "accepts 5 of" in command(*pasted, "--known", known, "--reason", "tracked upstream").stdout


def test_a_program_shows_its_steps_and_the_blame(visit):
    page = visit(view="#?q=net.py:12")
    expect(page.locator(".steps:visible li > code")).to_have_text(pages.STEPS)
    blamed = page.locator(".blamed:visible")
    expect(blamed.locator("> code")).to_have_text(pages.STEPS[2])
    expect(blamed).to_contain_text("at net.py:12 · it goes away without the pass fuse_pass")


def test_draws_and_findings_shared_with_torch(visit):
    page = visit(view="#?q=extremes")
    expect(page.locator(".draws:visible summary")).to_have_text("1 of 3 draws failed: extremes 2")
    expect(page.locator(".draws:visible li")).to_contain_text(
        ["extremes 2 mismatch output: 1 of 60", "pass nan, zeros"]
    )
    page.click("#clear")
    expect(page.locator("#other_findings .apis")).to_have_text(["paddle.pow", "paddle.prod"])
    expect(page.locator("#other_findings h2")).to_contain_text("Listed last: 9 that torch gets wrong too")
