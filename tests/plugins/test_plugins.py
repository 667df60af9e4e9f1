import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from apitest.builds import IN_BUILD_VARIABLE
from apitest.cases import names
from apitest.cases.classes import kind_of
from apitest.cases.parser import ParseError, parse_case
from apitest.core.errors import IncompleteError, UsageError
from apitest.core.modes import MODES
from apitest.core.program import PLUGIN_CLASSES, owner_of
from apitest.core.settings import Settings
from apitest.modes import loading as modes
from apitest.ops import registry as op_registry
from apitest.ops.rules import RULES
from apitest.paddle2torch.converter import convert
from apitest.plugins import loading, paddle_apis, plugin_discovery, registry
from apitest.workflows.convert import script_for
from apitest.workflows.fuzz.plugin_calls import draw_batches
from apitest.workflows.repro import command as repro
from apitest.workflows.repro.finding import load_finding
from apitest.workflows.run_options import RunOptions
from tests.command_line import ROOT, apitest, make_run, result, stored
from tests.support import assert_status, draw_of
from tests.workers import descendants, running, survivors

EXAMPLE = ROOT / "examples/custom_op"
TENSOR = 'Tensor([4, 5],"float32")'


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes a plug-in and gives its path. Whatever is registered is gone after the test."""
    op_registry.load_families()
    modes.preload(Settings())
    tables = [names.PLUGIN_APIS, MODES, RULES, registry.ADDITIONS, loading._digests, op_registry.DECLARED]
    tables += [paddle_apis.EXTENDED, registry.DESCRIBED]
    before = [dict(table) for table in tables]
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source, name="plugin.py"):
        (tmp_path / name).write_text(source)
        return str(tmp_path / name)

    yield write
    for table, content in zip(tables, before, strict=True):
        table.clear()
        table.update(content)
    PLUGIN_CLASSES.clear()
    for answers in (names.why_refused, names.tensor_methods, kind_of, owner_of, op_registry.op_for, convert):
        answers.cache_clear()
    loading.installed.cache_clear()


@pytest.fixture
def load(plugin):
    return lambda source: loading.load([plugin(f"import apitest, paddle, torch\n{source}")])


def test_an_api_is_checked_within_its_constraints(load):
    load(
        "apitest.register_api('a.log', paddle.log, reference=torch.log, inputs=lambda x: x.positive())\n"
        "apitest.register_api('a.wrong', paddle.sin, reference=torch.cos)\n"
        "apitest.register_api('a.alone', paddle.sin)\n"
        "apitest.register_api('a.detached', lambda x: x.detach(), reference=lambda x: x, backward=False)"
    )
    assert assert_status(f"a.log({TENSOR}, )", "pass").message == ""
    assert_status(f"a.log({TENSOR}, )", "pass", "special")
    assert_status(f"a.wrong({TENSOR}, )", "mismatch")
    assert_status(f"a.alone({TENSOR}, )", "no_reference")
    assert_status(f"a.alone({TENSOR}, )", "pass", mode="stable")
    assert_status(f"a.detached({TENSOR}, )", "pass")


@pytest.mark.parametrize("name", ["b.other", "b.sin.__call__", "os.getcwd", "paddle.save", "torch.sin"])
def test_a_case_reaches_only_what_was_registered(load, name):
    load("apitest.register_api('b.sin', paddle.sin)")
    assert parse_case("b.sin()").api == "b.sin"
    with pytest.raises(ParseError):
        parse_case(f"{name}()")


def test_a_backend_is_judged_against_eager_paddle(load):
    load(
        "def picky(api):\n"
        "    if api is paddle.cos: raise apitest.Unsupported('no cosine')\n"
        "    return lambda x: api(x) * (1.001 if api is paddle.exp else 1)\n"
        "apitest.register_backend('picky', picky)"
    )
    for api, status in [("sin", "pass"), ("exp", "mismatch"), ("cos", "unsupported")]:
        assert_status(f"paddle.{api}({TENSOR}, )", status, mode="picky")


def test_a_mode_tells_its_assertions_from_its_own_faults_and_paddles_refusals(load):
    load(
        "def odd(api, x):\n"
        "    assert paddle.allclose(api(-x), -api(x)), 'it is not odd'\n"
        "apitest.register_mode('odd', odd)\n"
        "apitest.register_mode('broken', lambda api, x: 1 / 0, prepare=lambda: open('/no/such/runtime'))"
    )
    assert_status(f"paddle.sin({TENSOR}, )", "pass", mode="odd")
    assert assert_status(f"paddle.cos({TENSOR}, )", "mismatch", mode="odd").message == "it is not odd"
    assert_status(f"paddle.sum({TENSOR}, axis=7, )", "invalid", mode="odd")
    assert_status(f"paddle.sin({TENSOR}, )", "reference_error", mode="broken")
    with pytest.raises(IncompleteError, match=r"mode broken cannot run here: .*/no/such/runtime"):
        modes.prepare(Settings(mode="broken"))


def test_a_layer_is_checked_with_its_state(load):
    load(
        f"{(ROOT / 'examples/layer.py').read_text()}\n"
        "state = dict(parameters=lambda n: {'scale': [n]}, buffers=lambda n: {'mean': [n]}, reference=TorchCentre)\n"
        "apitest.register_layer('a.Deaf', lambda n, momentum: Centre(n), **state)\n"
        "apitest.register_layer('a.Undeclared', Centre, reference=TorchCentre)\n"
        "apitest.register_layer('a.Unit', Centre, **state, inputs=lambda state, x: state['scale'].set([1] * 5))"
    )
    call = f"(5, momentum=0.7, )({TENSOR}, )"
    assert_status(f"example.Centre{call}", "pass")
    assert_status(f"m = example.Centre(5, ); m.eval(); paddle.tanh(m({TENSOR}, ), )", "pass", mode="to-static")
    assert_status(f"example.Centre{call}", "unsupported", mode="static")
    assert_status(f"a.Deaf{call}", "mismatch")
    assert "'scale': [5]" in assert_status(f"a.Undeclared{call}", "input_error").message
    assert (draw_of(f"a.Unit{call}").operands[0].values == 1).all()


def test_the_coordinator_learns_of_a_layer(plugin):
    plugin_discovery.discover_plugins([plugin("import apitest\napitest.register_layer('d.Gate', abs)")])
    assert parse_case(f"d.Gate(5, )({TENSOR}, )").api == "d.Gate"
    with pytest.raises(ParseError):
        parse_case("m = d.Gate(5, ); m.to_static()")


def test_a_backend_and_a_mode_take_layers_and_methods(load):
    load(
        "def bent(api):\n"
        "    is_bent = isinstance(api, paddle.nn.Linear) or api.__name__ == 'log_prob'\n"
        "    return lambda *args: api(*args) * (1.001 if is_bent else 1)\n"
        "def odd(api, x):\n"
        "    assert paddle.allclose(api(-x), -api(x)), 'it is not odd'\n"
        "apitest.register_backend('bent', bent)\n"
        "apitest.register_mode('odd', odd)"
    )
    normal = f"paddle.distribution.Normal({TENSOR}, {TENSOR}, )"
    for text, mode, status in [
        (f"paddle.nn.BatchNorm1D(5, )({TENSOR}, )", "bent", "pass"),
        (f"paddle.nn.Linear(5, 2, )({TENSOR}, )", "bent", "mismatch"),
        (f"{normal}.entropy()", "bent", "pass"),
        (f"{normal}.log_prob({TENSOR}, )", "bent", "mismatch"),
        (f"{normal}.mean", "bent", "unsupported"),
        (f"paddle.optimizer.SGD(0.1, parameters=list[{TENSOR},], )", "bent", "unsupported"),
        (f"paddle.nn.Linear(5, 2, bias_attr=False, )({TENSOR}, )", "odd", "pass"),
        (f"paddle.nn.Linear(5, 2, )({TENSOR}, )", "odd", "mismatch"),
        (f"{normal}.log_prob({TENSOR}, )", "odd", "mismatch"),
    ]:
        assert_status(text, status, mode=mode)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def broken(:", r"plugin\.py: SyntaxError.*line 2"),
        ("import no_such_module", r"plugin\.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise GeneratorExit", "line 2: GeneratorExit"),
        ("apitest.register_api('gelu', abs)", "dotted name"),
        ("apitest.register_api('paddle.abs', abs)", "outside `paddle.`"),
        ("apitest.register_api('c.x', abs)\napitest.register_api('c.x', abs)", "line 3: .*registered twice"),
        ("apitest.register_api('c.x', abs, reference='torch.abs')", "reference must be a function, not str"),
        ("apitest.register_layer('c.gate', abs)", "capitalised word"),
        ("apitest.register_layer('c.Gate', abs, parameters={'w': [3]})", "parameters must be a function, not dict"),
        ("apitest.register_backend('static', abs)", "already a mode static"),
        ("apitest.register_mode('My Mode', abs)", "lower-case words"),
        ("apitest.load_operators('missing.cc')", r"FileNotFoundError.*missing\.cc"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(load, source, message):
    with pytest.raises(UsageError, match=message):
        load(source)


def test_the_coordinator_learns_an_entry_point_and_a_file_without_running_them(plugin, tmp_path):
    plugin("import apitest\ndef register(): apitest.register_mode('mine', print, environment={'A': '1'})", "mine.py")
    (tmp_path / "mine-1.dist-info").mkdir()
    plugin("Name: mine\nVersion: 1\n", "mine-1.dist-info/METADATA")
    plugin("[apitest.plugins]\nmine = mine:register\n", "mine-1.dist-info/entry_points.txt")
    sys.path.append(str(tmp_path))
    loading.installed.cache_clear()
    plugin_discovery.discover_plugins([plugin("import apitest\napitest.register_api('d.abs', abs)")])
    assert MODES["mine"].environment == {"A": "1"}
    assert parse_case("d.abs()").api == "d.abs"
    assert "mine" not in sys.modules
    assert names.PLUGIN_APIS["d.abs"] is None


def test_a_plugin_that_fails_or_dies_in_the_helper_is_reported(plugin):
    with pytest.raises(UsageError, match="line 1: ZeroDivisionError"):
        plugin_discovery.discover_plugins([plugin("1 / 0")])
    with pytest.raises(IncompleteError, match="ended with status 7\nlast words"):
        plugin_discovery.discover_plugins(
            [plugin("import os\nprint('last words', flush=True)\nos._exit(7)", "dies.py")]
        )


@pytest.mark.parametrize("hang", ["time.sleep(600)", "while True: pass", "ctypes.PyDLL(None).sleep(600)"])
def test_a_plugin_that_hangs_while_loading_is_named(plugin, monkeypatch, hang):
    monkeypatch.setattr(plugin_discovery, "_LEAST_SECONDS", 0)
    with pytest.raises(IncompleteError, match=r"hangs\.py, line 2: it does not load within 1 s"):
        RunOptions(plugin=[Path(plugin(f"import ctypes, time\n{hang}", "hangs.py"))], timeout=1).load_plugin_names()


def test_importing_paddle_and_compiling_do_not_count_as_a_hang(plugin, tmp_path, monkeypatch):
    (tmp_path / "paddle").mkdir()
    plugin("import time\ntime.sleep(2.5)", "paddle/__init__.py")
    (tmp_path / "paddle/utils").mkdir()
    plugin("import time\ndef load(): time.sleep(2.5)", "paddle/utils/cpp_extension.py")
    sys.path.insert(0, str(tmp_path))
    monkeypatch.setattr(plugin_discovery, "_LEAST_SECONDS", 0)
    source = "import apitest, paddle.utils.cpp_extension as c\nc.load()\napitest.register_mode('slow', print)"
    plugin_discovery.discover_plugins([plugin(source)], timeout=2)
    assert "slow" in MODES


def test_a_loading_plugin_and_its_children_die_with_the_coordinator(plugin, tmp_path):
    ready = tmp_path / "ready"
    hangs = plugin(f"import subprocess\nsubprocess.run(['sh', '-c', 'touch {ready}; sleep 100'])")
    with running(["--plugin", hangs, "--case", f"paddle.abs({TENSOR}, )"], {}, ready.exists) as run:
        family = descendants(run)
    assert len(family) >= 2
    assert survivors(family) == []


LEAVING = """
import sys, apitest, paddle, torch
class Leave(BaseException): pass
def leave(*_): raise Leave("left")
def garbled(x): raise OSError("no file \\udcff")
def only_narrow(x): return sys.exit(0) if x.dtype == torch.float64 else torch.cos(x)
apitest.register_api("e.fine", paddle.sin, reference=torch.sin)
apitest.register_api("e.reference", paddle.sin, reference=lambda x: sys.exit(0))
apitest.register_api("e.refused", lambda x: 1 / 0, reference=leave)
apitest.register_api("e.further", paddle.sin, reference=only_narrow)
apitest.register_api("e.inputs", paddle.sin, inputs=lambda x: sys.exit(0))
apitest.register_api("e.function", leave, reference=torch.sin)
apitest.register_api("e.garbled", paddle.sin, reference=garbled)
"""


def test_whatever_a_plugins_function_raises_costs_only_its_case(plugin, tmp_path):
    expected = dict.fromkeys(["reference", "refused", "further", "garbled"], "reference_error")
    expected |= {"inputs": "input_error", "function": "paddle_error", "fine": "pass"}
    cases = [f"--case=e.{name}({TENSOR}, )" for name in expected]
    done = apitest("run", "--plugin", plugin(LEAVING), *cases, "--workers=1", "--out", tmp_path / "run")
    results = {result.api.removeprefix("e."): result for result in stored(tmp_path / "run").values()}
    assert {name: result.status for name, result in results.items()} == expected, done.stderr
    assert results["reference"].message == "SystemExit: 0"


def test_repro_says_that_a_reference_exited(plugin, tmp_path):
    exits = result(f"e.reference({TENSOR}, )", "reference_error")
    run = make_run(tmp_path / "run", [exits])
    done = apitest("repro", run, exits.id, "--plugin", plugin(LEAVING), env={IN_BUILD_VARIABLE: "1"})
    assert (done.returncode, done.stdout) == (3, "")
    assert "a plug-in called sys.exit(0)" in done.stderr


def test_a_mode_that_exits_is_the_plugins_fault(load):
    load("import sys\napitest.register_mode('exits', lambda api, x: sys.exit(0), prepare=sys.exit)")
    assert_status(f"paddle.sin({TENSOR}, )", "reference_error", mode="exits")
    with pytest.raises(IncompleteError, match="mode exits cannot run here: SystemExit"):
        modes.prepare(Settings(mode="exits"))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Runs the example, to whose source a copy with a wrong gradient is added, so that one compilation serves both."""
    folder = tmp_path_factory.mktemp("example") / "custom op"
    shutil.copytree(EXAMPLE, folder)
    source = (folder / "scaled_log.cc").read_text()
    faulty = source.replace("[i] * scale /", "[i] /").replace("scaled_log", "faulty_log")
    faulty = faulty.replace("Forward", "FaultyForward").replace("Backward", "FaultyBackward")
    (folder / "scaled_log.cc").write_text(source + faulty)
    for name in ("plugin.py", "cases.txt"):
        text = (folder / name).read_text()
        copy = text.replace("example.scaled_log", "example.faulty_log").replace("s.scaled_log", "s.faulty_log")
        (folder / name).write_text(text + copy)
    options = [f"--plugin={folder / 'plugin.py'}", "--workers=2", folder / "cases.txt"]
    run = partial(apitest, "run", *options, env={"APITEST_CACHE": str(folder.parent / "cache")})
    return folder, run, run(f"--out={folder / 'run'}")


def test_the_example_passes_and_a_wrong_gradient_gets_an_account(example):
    folder, _, done = example
    assert done.returncode == 1, done.stderr
    results = stored(folder / "run")
    assert [result.status for result in results.values() if result.api == "example.scaled_log"] == ["pass"] * 4
    wrong = results['example.faulty_log(Tensor([4, 5],"float32"), 2.5, )']
    assert (wrong.status, wrong.stage, wrong.confirmed) == ("mismatch", "backward", True)
    assert wrong.message.startswith("gradient of tensor 1: 20 of 20 elements are wrong; worst at")
    assert "gradient of tensor 1, expected" in wrong.detail


def test_the_example_is_compiled_once_and_works_in_a_graph(example):
    folder, run, first = example
    (library,) = folder.parent.glob("cache/operators/*/*/*.so")
    compiled_at = library.stat().st_mtime_ns
    second = run("--mode=to-static", f"--out={folder / 'graph'}")
    assert (first.stderr.count("Compiling"), second.stderr.count("Compiling")) == (1, 0)
    assert library.stat().st_mtime_ns == compiled_at
    assert {result.status for result in stored(folder / "graph").values()} == {"pass"}


def test_a_run_is_not_resumed_after_its_plugin_was_edited(example):
    folder, run, _ = example
    with open(folder / "plugin.py", "a") as file:
        file.write("# edited\n")
    done = run(f"--out={folder / 'run'}")
    assert done.returncode == 2
    assert "have been edited" in done.stderr


def test_the_public_names_load_no_framework():
    code = (
        "import apitest, sys; apitest.register_api, apitest.Unsupported; print({'paddle', 'torch'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT).stdout == "set()\n"


NEW_API = """
import torch
import apitest

def twice(x):
    return 2 * x

apitest.register_api(
    "paddle.brand_new",
    reference=lambda x: twice(torch.log(x)),
    inputs=lambda x: x.positive(),
    calls=lambda c: apitest.given(c.tensor(["float32"], 5)),
)
"""


def test_a_plugin_gives_the_rule_of_a_new_api_of_paddles(plugin, monkeypatch):
    monkeypatch.setattr(names, "_PLUGIN_METHODS", set())
    loading.load([file := plugin(NEW_API)])
    assert_status(f"paddle.brand_new({TENSOR}, )", "unsupported")
    monkeypatch.setattr("paddle.brand_new", lambda x: 2 * x.log(), raising=False)
    monkeypatch.setattr("paddle.Tensor.brand_new", lambda x: 3 * x.log(), raising=False)
    monkeypatch.setattr("paddle.brand_new_", lambda x: x.log_().scale_(2), raising=False)
    assert_status(f"paddle.brand_new({TENSOR}, )", "pass")
    assert_status(f"paddle.brand_new_({TENSOR}, )", "pass")
    assert_status(f"x = {TENSOR}; x.brand_new()", "mismatch")
    exec(script := script_for(f"paddle.brand_new({TENSOR}, )"), {})
    assert "def twice" in script
    assert "apitest" not in script
    (texts,) = draw_batches([([file], "paddle.Tensor.brand_new", "0")]).values()
    assert {len(parse_case(text).tensors[0].shape) for text in texts} == {5, 6}


def test_repro_names_a_plugin_of_the_run_that_is_left_out_or_edited(plugin, tmp_path, capsys):
    loading.load([plugin("", name) for name in ("same.py", "edited.py")])
    plugins = loading.loaded() | {str(tmp_path / "edited.py"): "0", "/elsewhere/gone.py": "1"}
    wrong = result(f"paddle.sin({TENSOR}, )", "mismatch")
    repro._note_other_plugins(load_finding(make_run(tmp_path / "run", [wrong], plugins=plugins), wrong.id))
    edited, gone = capsys.readouterr().err.splitlines()
    assert "edited.py has changed" in edited
    assert "gone.py is not named with --plugin" in gone


def test_a_plugins_rule_replaces_apitests_own(plugin):
    assert_status(f"paddle.sin({TENSOR}, )", "pass")
    loading.load([plugin("import apitest\napitest.register_api('paddle.sin', reference=lambda x: x.cos())")])
    assert_status(f"paddle.sin({TENSOR}, )", "mismatch")
    assert paddle_apis.EXTENDED == {"paddle.sin": ["rule"]}
