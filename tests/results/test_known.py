"""`known.yaml` and `apitest known`."""

import codecs
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from apitest.core.reason import Kind
from apitest.core.status import Stage
from apitest.results.known import load_known
from tests.command_line import ROOT, apitest, case_file, make_run, result, rows, stored, unary
from tests.reporting import command, known_file

FINDING = result(unary("abs"), "mismatch", stage=Stage.FORWARD, message="output: shape is [3], expected [1]")


def gate(tmp_path, entry, finding=FINDING, **build):
    run = make_run(tmp_path / "run", [finding], **build)
    return command("report", run, "--gate", "--known", known_file(tmp_path, entry))


@pytest.mark.parametrize(
    ("narrowing", "is_accepted"),
    [
        ("api: paddle.abs", True),
        ("api: [paddle.sin, 'paddle.a*']", True),
        ("api: paddle.ab", False),
        ("api: '*', case: '*Tensor([3],*'", True),
        ("api: '*', case: '*Tensor([34],*'", False),
        ("api: '*', device: CPU, mode: accuracy, variation: plain, status: mismatch, stage: forward", True),
        ("api: '*', device: gpu", False),
        ("api: '*', mode: static", False),
        ("api: '*', variation: strided", False),
        ("api: '*', status: crash", False),
        ("api: '*', stage: backward", False),
        ("api: '*', message: '*shape is*'", True),
        ("api: '*', message: '*dtype is*'", False),
        ("api: '*', device: cpu, skip: true", False),
    ],
)
def test_every_field_narrows(tmp_path, narrowing, is_accepted):
    assert gate(tmp_path, narrowing).returncode == (0 if is_accepted else 1)


@pytest.mark.parametrize(
    ("versions", "paddle", "is_accepted"),
    [
        ("3.10", "3.10.2", True),
        ("3.10", "3.1.1", False),
        ("3.3.1", "3.3.1", True),
        ("'>=3.1,<3.4'", "3.3.1", True),
        ("'<3.4'", "3.4.0.dev20261201", False),
        ("'>=3.4'", "3.4.0.dev20261201", True),
        ("'<3.4'", "0.0.0", False),
    ],
)
def test_versions(tmp_path, versions, paddle, is_accepted):
    assert gate(tmp_path, f"api: '*', versions: {versions}", paddle=paddle).returncode == (0 if is_accepted else 1)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("api: a, devise: cpu", "did you mean device?"),
        ("api: a, device: 'gpu:0'", "not a type of device"),
        ("api: a, mode: paddle_only", "did you mean paddle-only?"),
        ("case: a", "api: Field required"),
        ("api: []", "api"),
        ("api: a, status: wrong", "'mismatch'"),
        ("api: a, versions: newest", "not a version"),
        ("api: a, variation: stride", "did you mean strided?"),
        ("api: a, link: 'javascript:alert(1)'", "https://"),
        ("api: a, skip: true", "must name the device"),
        ("api: a, skip: true, device: gpu, status: crash", "never runs"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, entry, cause):
    refused = gate(tmp_path, entry)
    assert refused.returncode == 2
    assert "known.yaml:3: " in refused.stderr
    assert cause in refused.stderr


def test_an_accepted_regression_keeps_its_class_and_fails_no_gate(tmp_path):
    base = make_run(tmp_path / "base", [result(unary("abs"), "pass"), result(unary("sin"), "pass")])
    head = make_run(tmp_path / "head", [FINDING, result(unary("sin"), "pass")])
    known = known_file(tmp_path, "api: paddle.abs")
    finished = command("diff", base, head, "--json", "--known", known)
    assert finished.returncode == 0
    assert [(row["change"], row["head"], row["accepted"]) for row in rows(finished.stdout)] == [
        ("regressed", "mismatch", "on file")
    ]
    assert "No regressions beyond 1 accepted" in finished.stderr
    assert command("diff", base, head).returncode == 1
    suite = ElementTree.fromstring(command("export", head, "--format", "junit", "--known", known).stdout)[0]
    assert (suite.get("failures"), suite.get("skipped"), list(suite.iter("failure"))) == ("0", "1", [])
    # An entry for findings does not excuse a kernel that went missing.
    gone = make_run(tmp_path / "gone", [result(unary("abs"), "unsupported"), result(unary("sin"), "pass")])
    assert command("diff", base, gone, "--known", known).returncode == 1


def test_only_an_entry_whose_cases_were_checked_is_stale(tmp_path):
    run = make_run(tmp_path / "run", [FINDING, result(unary("sin"), "pass"), result(unary("cos"), "unsupported")])
    known = known_file(
        tmp_path, "api: paddle.abs", "api: paddle.sin", "api: paddle.cos", "api: paddle.sin, device: gpu"
    )
    finished = command("known", "stale", run, "--known", known)
    assert (finished.returncode, finished.stdout.splitlines()[-1]) == (1, "1 stale, 2 unused, 1 in use")
    assert f"the entry for paddle.sin at {known}:4 is stale" in command("report", run, "--known", known).stdout
    assert f"{known}:3: accepts 1" in command("known", "list", run, "--known", known).stdout
    other = make_run(tmp_path / "other", [result(unary("sin"), "crash")])
    assert command("known", "stale", run, other, "--known", known).returncode == 0


OLD = "- api: paddle.sin  # beside\n  reason: |\n    two\n    lines\n"


@pytest.mark.parametrize(
    "content",
    [
        (ROOT / "reports" / "known.yaml").read_bytes(),
        b"# above\nversion: 1\nfindings: []  # none yet",
        b"version: 1 # no list",
        f"findings:\n{OLD}# below\nversion: 1\n".encode(),
        codecs.BOM_UTF8 + f"version: 1\n# above\nfindings:\n{OLD}".replace("\n", "\r\n").encode(),
        "# 已知问题\n".encode("gbk") + b"version: 1\nfindings:\n    -   api: paddle.sin\n        reason: x\n",
    ],
)
def test_add_keeps_comments_and_entries(tmp_path, content):
    run, path = make_run(tmp_path / "run", [FINDING]), tmp_path / "known.yaml"
    path.write_bytes(content)
    before = load_known(path).entries
    reason = '3.10: it\'s "known" # 是\n- x'
    for _ in range(2):
        assert command("known", "add", run, FINDING.id[:8], "--reason", reason, "--known", path).returncode == 0
    *earlier, added = load_known(path).entries
    assert (tuple(earlier), added.reason) == (before, reason)
    for line in content.splitlines():
        assert line.partition(b"#")[2] in path.read_bytes()
    assert command("report", run, "--gate", "--known", path).returncode == 0


@pytest.mark.parametrize(("scope", "accepted"), [("case", 1), ("group", 3), ("api", 3)])
def test_scopes(tmp_path, monkeypatch, scope, accepted):
    monkeypatch.chdir(tmp_path)
    others = [replace(FINDING, case=unary("abs", 5)).amended(got="[5]", expected="[]")]
    others.append(replace(FINDING, case=unary("Tensor.abs"), api="paddle.Tensor.abs"))
    others.append(replace(FINDING, case=unary("abs", 7)).amended(kind=Kind.DTYPE, got="bool", expected="float32"))
    run = make_run(tmp_path / "run", [FINDING, *others])
    assert (
        f"accepts {accepted} of" in command("known", "add", run, FINDING.id, "--reason", "x", "--scope", scope).stdout
    )
    open_cases = {row["case"] for row in rows(command("export", run).stdout) if not row["accepted"]}
    assert (unary("abs", 7) in open_cases, unary("Tensor.abs") in open_cases) == (scope != "api", scope != "group")


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        ("version: 1\n", ["ffff"], "no result with the id"),
        ("version: 1\n", [result(unary("sin"), "pass").id], "nothing to accept"),
        ("version: 1\n", [FINDING.id, "--versions", "3.0"], "leaves out this run's Paddle"),
        ("version: 1\n", [FINDING.id, "--link", "here"], "--link: a link starts with"),
        ("version: 9\n", [FINDING.id], "newer than this apitest"),
        ("{version: 1, findings: [{api: a, reason: b}]}\n", [FINDING.id], "cannot be added safely"),
    ],
)
def test_a_refused_add_leaves_the_file(tmp_path, content, arguments, cause):
    run, path = make_run(tmp_path / "run", [FINDING, result(unary("sin"), "pass")]), tmp_path / "known.yaml"
    path.write_text(content)
    refused = command("known", "add", run, *arguments, "--reason", "x", "--known", path)
    assert (refused.returncode, path.read_text()) == (2, content)
    assert cause in refused.stderr


def accepted_in(folder, known):
    return {row["id"] for row in rows(command("export", folder, "--known", known).stdout) if row["accepted"]}


def test_a_group_is_accepted_without_any_later_bug_of_its_kind(tmp_path):
    members, known = [FINDING, replace(FINDING, case=unary("abs", 5), variation="strided")], tmp_path / "known.yaml"
    run = make_run(tmp_path / "run", members)
    (group,) = {row["group"] for row in rows(command("export", run).stdout)}
    assert "accepts 2 of" in command("known", "add", run, group[:10], "--reason", "x", "--known", known).stdout
    later = [replace(FINDING, case=unary("abs", 5)), replace(FINDING, variation="strided")]
    assert accepted_in(make_run(tmp_path / "later", members + later), known) == {it.id for it in members}
    assert not accepted_in(make_run(tmp_path / "otherwise", [FINDING.amended(kind=Kind.DTYPE)]), known)


def test_a_group_is_accepted_whose_error_has_no_text(tmp_path):
    bare, known = result(unary("abs"), "paddle_error", message="NotImplementedError: "), tmp_path / "known.yaml"
    run = make_run(tmp_path / "run", [bare])
    command("known", "add", run, bare.id, "--scope", "group", "--reason", "x", "--known", known)
    assert accepted_in(run, known) == {bare.id}


def test_a_file_from_windows_only_gains_lines(tmp_path):
    before, known = codecs.BOM_UTF8 + b"# ours\r\nversion: 1\r\nfindings:\r\n", tmp_path / "known.yaml"
    known.write_bytes(before)
    command("known", "add", make_run(tmp_path / "run", [FINDING]), FINDING.id, "--reason", "x", "--known", known)
    after = known.read_bytes()
    assert (after.startswith(before), after.count(b"\n")) == (True, after.count(b"\r\n"))
    assert accepted_in(tmp_path / "run", known) == {FINDING.id}


def test_many_ids_are_added_together_with_their_owner(tmp_path):
    findings = [replace(FINDING, case=unary("abs", length)) for length in range(3)]
    run, known = make_run(tmp_path / "pair" / "head", findings), known_file(tmp_path, "api: paddle.sin")
    before, arguments = known.read_text(), ["--reason", "x", "--owner", "李雷", "--known", known]
    assert command("known", "add", run, findings[0].id, "ffff", *arguments).returncode == 2
    assert known.read_text() == before
    assert command("known", "add", run.parent, findings[0].id, findings[1].id, *arguments).returncode == 0
    assert accepted_in(run, known) == {findings[0].id, findings[1].id}
    assert [entry.owner for entry in load_known(known).entries] == [None, "李雷", "李雷"]
    assert known.read_text().startswith("version: 2\n")
    assert "2 in use" in command("known", "stale", run.parent, "--known", known).stdout


@pytest.mark.parametrize("reason", [[], *([f"--reason={text}"] for text in ("WHY", " ", "todo", "<why>", "..."))])
def test_a_placeholder_is_no_reason(tmp_path, reason):
    known = tmp_path / "known.yaml"
    refused = command("known", "add", make_run(tmp_path / "run", [FINDING]), FINDING.id, *reason, "--known", known)
    assert (refused.returncode, "--reason" in refused.stderr, known.exists()) == (2, True, False)


def test_the_shipped_example_is_valid(tmp_path):
    lines = (ROOT / "reports" / "known.yaml").read_text().splitlines(keepends=True)
    path = tmp_path / "known.yaml"
    path.write_text("version: 1\nfindings:\n" + "".join(line[1:] for line in lines if line.startswith("#   ")))
    assert [entry.skip for entry in load_known(path).entries] == [False, True]


def test_a_real_run_skips_and_accepts(tmp_path):
    crash = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
    cases = case_file(tmp_path / "cases.txt", [crash, unary("abs"), unary("sin")])
    entries = ["api: '*getitem*'", "api: paddle.abs, device: cpu, skip: true", "api: '*', device: gpu, skip: true"]
    options = ["--mode", "paddle-only", "--workers", 1, "--known", known_file(tmp_path, *entries)]
    finished = apitest("run", cases, "--out", tmp_path / "run", *options)
    assert finished.returncode == 0, finished.stderr
    statuses = {case: result.status for case, result in stored(tmp_path / "run").items()}
    assert statuses == {crash: "crash", unary("abs"): "skipped", unary("sin"): "pass"}
