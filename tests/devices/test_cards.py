"""Finding, choosing and sharing cards. The drivers are stand-ins; the workers are real, on Paddle's fake device."""

import ctypes
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pynvml
import pytest
from docker.types import HostConfig

from apitest.core.errors import IncompleteError
from apitest.core.settings import Capacity, Settings
from apitest.devices import container_access, custom, require_device, xpu
from apitest.devices.card import Card
from apitest.devices.inventory import cards_for, choose_cards, find_cards
from apitest.devices.placement import Placement
from apitest.devices.probe import BuildFacts
from apitest.engine.launching import Launcher, recorded_flags
from apitest.engine.sanitizer import with_report
from tests import fake_device
from tests.command_line import apitest, result, rows, unary
from tests.workers import faulty_pool, job, logged, run, survivors

GIB = 2**30
P800 = """\
| XPU-SMI               Driver Version: 5.0.21.26    XPU-RT Version: 5.0.21   |
| XPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
|===============================+======================+======================|
|   0  P800 OAM           N/A   | 00000000:03:00.0 N/A |                    0 |
| N/A   37C  N/A     88W / 400W |   2048MiB / 98304MiB |      0%      Default |
|   1  P800 OAM           N/A   | 00000000:05:00.0 N/A |                 ERR! |
| ERR!  ERR! N/A    ERR! / ERR! |                 ERR! |    ERR!      Default |
|   2  P800 OAM           N/A   | 00000000:63:00.0 N/A |                    0 |
| N/A   36C  N/A     90W / 400W |      0MiB / 98304MiB |      0%      Default |
| Processes:                                                                  |
|    0   N/A  N/A     12345      C   python                           2048MiB |
"""
R200 = "|  0 | 0000:b1:00.0 | R200  | 02K00Y6215V0 | /dev/xpu0 |  N |  0 % | 0 / 63 MB | 384 / 16384 MB | 40 |\n"


@pytest.fixture(autouse=True)
def all_visible(monkeypatch):
    for variable in (*xpu.VISIBLE, "ASCEND_RT_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="module")
def nvml_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", Path(__file__).parents[1] / "fake_nvml.c", "-o", library], check=True)
    return library


@pytest.fixture
def nvml(nvml_library, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlLib", ctypes.CDLL(nvml_library))
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})


def install(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def ids(cards):
    return [card.id for card in cards]


def test_nvidia_cards_are_pinned_by_uuid_and_a_lost_one_is_left_out(nvml):
    cards = find_cards("gpu")
    assert ids(cards) == [0, 1, 2, 3, 4, 5, 7]
    assert cards[3] == Card(3, "NVIDIA H100", 80 * GIB, 77 * GIB)
    assert cards[3].pinning == {"CUDA_VISIBLE_DEVICES": "GPU-3abc", "FLAGS_selected_gpus": "0"}


@pytest.mark.parametrize(
    ("visible", "names"),
    [
        ("5, 2", ["GPU-2abc", "GPU-5abc"]),
        ("GPU-7a", ["GPU-7abc"]),
        ("MIG-1", ["MIG-1"]),
        ("0,6,2,-1,1", ["GPU-0abc", "GPU-2abc"]),
    ],
)
def test_only_visible_cards_are_used_and_given_to_containers(nvml, monkeypatch, visible, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    access = container_access("gpu")
    (request,) = HostConfig("1.41", device_requests=access["device_requests"])["DeviceRequests"]
    assert (request.device_ids, request.count, request.capabilities) == (names, 0, [["gpu"]])
    assert access["environment"] == {"CUDA_VISIBLE_DEVICES": ",".join(names)}


@pytest.mark.parametrize(
    ("visible", "capacity", "message"),
    [
        ("", Capacity(), "CUDA_VISIBLE_DEVICES is '', which names no working card"),
        ("GPU-,1", Capacity(), "names no working card"),
        ("6", Capacity(), "names no working card"),
        ("1,2", Capacity(card_ids=(0,)), "there is no card 0; the visible cards are 1, 2"),
        ("1,2", Capacity(cards=3), "3 cards are asked for, and only 2 can be used"),
        ("1,2", Capacity(card_ids=(1, 2), worker_memory=79 * GIB), "card 2 has 79,872"),
    ],
)
def test_what_is_missing_is_named(nvml, monkeypatch, visible, capacity, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(IncompleteError, match=f"cannot run on gpu: .*{message}"):
        require_device("gpu", capacity)


def test_xpu_cards_are_read_from_either_table(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "xpu-smi", f"cat <<'END'\n{P800}END")
    assert find_cards("xpu") == [Card(0, "P800 OAM", 96 * GIB, 94 * GIB), Card(2, "P800 OAM", 96 * GIB, 96 * GIB)]
    assert ids(cards_for("xpu", Capacity(cards=1))) == [2]
    monkeypatch.setenv("XPU_VISIBLE_DEVICES", "0")
    assert [card.pinning["XPU_VISIBLE_DEVICES"] for card in find_cards("xpu")] == ["0"]
    assert container_access("xpu")["devices"] == ["/dev/xpu0", "/dev/xpuctrl"]
    assert container_access("xpu")["environment"] == {}
    assert container_access("xpu", is_privileged=True)["environment"]["XPU_VISIBLE_DEVICES"] == "0"
    assert xpu.parse_table(R200) == [Card(0, "R200", 16 * GIB, 16000 << 20)]

    install(tmp_path, monkeypatch, "xpu-smi", "echo driver not loaded >&2; exit 1")
    with pytest.raises(IncompleteError, match="lists no card: driver not loaded"):
        require_device("xpu")


def test_custom_cards_count_within_those_that_are_visible(monkeypatch):
    facts = BuildFacts("3.3.1", "abc", [], {"npu": [(None, None)] * 2, "idle": []})
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "4,6")
    cards = custom.find_cards("npu", facts)
    assert ids(cards) == [4, 6]
    assert cards[1].pinning == {"ASCEND_RT_VISIBLE_DEVICES": "6", "FLAGS_selected_npus": "0"}
    for device, message in (("mlu", "no plug-in for it.*; it has npu, idle"), ("idle", "finds no card")):
        with pytest.raises(IncompleteError, match=message):
            custom.find_cards(device, facts)


@pytest.mark.parametrize(
    ("capacity", "exclusive", "slots"),
    [
        (Capacity(), False, [1, 1, 1]),
        (Capacity(workers_per_card=3), False, [3, 3, 3]),
        (Capacity(workers_per_card=3), True, [1, 1, 1]),
        (Capacity(workers=5), False, [2, 2, 2]),
        (Capacity(workers_per_card=None), False, [2, 8, 6]),
        (Capacity(workers_per_card=None, worker_memory=10 * GIB), False, [1, 4, 2]),
        (Capacity(workers_per_card=3, worker_memory=12 * GIB), False, [3, 2]),
    ],
)
def test_slots_follow_the_options_and_the_memory(capacity, exclusive, slots):
    cards = [Card(number, "X", 40 * GIB, free * GIB) for number, free in enumerate((10, 40, 25))]
    assert list(Placement(choose_cards(cards, capacity), capacity, 24, exclusive).slots.values()) == slots


def test_a_worker_goes_to_the_least_loaded_card_that_is_not_lost():
    cards = [Card(number, "X", 40, free) for number, free in enumerate((10, 40, 25))]
    placement = Placement(cards, Capacity(workers_per_card=2), 8, exclusive=False)
    assert ids(placement.take() for _ in range(4)) == [1, 2, 0, 1]
    placement.lost[cards[2]] = "gone"
    assert [placement.take(), placement.take()] == [cards[0], None]


def test_exact_arithmetic_is_recorded_and_the_users_choice_stands(monkeypatch):
    assert recorded_flags(Settings()) == {}
    assert recorded_flags(Settings(device="gpu"))["NVIDIA_TF32_OVERRIDE"] == "0"
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    flags = recorded_flags(Settings(device="gpu", flags={"FLAGS_cudnn_deterministic": "0"}))
    assert (flags["NVIDIA_TF32_OVERRIDE"], flags["FLAGS_cudnn_deterministic"]) == ("1", "0")


def in_worker_environment(settings, code):
    with Launcher(settings).starting():
        return subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True, check=True).stdout


def test_time_is_measured_on_the_kernels_that_users_get():
    code = "import os; print(*map(os.environ.get, ['FLAGS_cudnn_deterministic', 'NVIDIA_TF32_OVERRIDE', 'FLAGS_own']))"
    settings = Settings(device="gpu", flags={"FLAGS_own": "2"})
    assert in_worker_environment(settings, code) == "1 0 2\n"
    assert in_worker_environment(replace(settings, mode="performance"), code) == "None None 2\n"


def test_a_worker_can_open_pips_tensorrt_by_the_name_that_paddle_uses(nvml_library, tmp_path, monkeypatch):
    (package := tmp_path / "tensorrt_libs").mkdir()
    (package / "__init__.py").touch()
    for name in ("libnvinfer.so.10", "libnvinfer_plugin.so.10"):
        shutil.copy(nvml_library, package / name)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("APITEST_CACHE", str(tmp_path / "cache"))
    code = "from ctypes import CDLL; print(CDLL('libnvinfer.so').nvmlShutdown(), CDLL('libnvinfer_plugin.so').nvmlShutdown())"
    assert in_worker_environment(Settings("tensorrt", "gpu"), code) == "0 0\n"


def test_a_missing_device_stops_the_run_before_any_download(tmp_path):
    environment = {"CUDA_VISIBLE_DEVICES": "", "APITEST_CACHE": str(tmp_path / "cache")}
    finished = apitest("run", "smoke", "--device", "gpu", "--build", "3.0.0", env=environment, cwd=tmp_path)
    assert finished.returncode == 3
    assert "cannot run on gpu: " in finished.stderr
    assert not list(tmp_path.iterdir())


def test_a_wheel_without_cuda_is_refused_and_doctor_says_so(nvml_library, tmp_path):
    environment = {"LD_LIBRARY_PATH": str(nvml_library.parent), "CUDA_VISIBLE_DEVICES": "2"}
    environment["DOCKER_HOST"] = f"unix://{tmp_path}/none"
    finished = apitest("doctor", "--device", "gpu", "--json", env=environment)
    checks = {(row["section"], row["name"]): (row["ok"], row["detail"]) for row in rows(finished.stdout)}
    assert finished.returncode == 3
    assert checks["Devices", "gpu"] == (False, "1 card; it needs a build of paddlepaddle-gpu")
    assert checks["Devices", "gpu 2"][1] == "NVIDIA H100, 78.0 GiB free of 80.0 GiB"
    assert "built without CUDA" in checks["Workers", "gpu 2"][1]
    assert [checks["Modes", mode][0] for mode in ("accuracy", "cinn")] == [True, False]
    assert not checks["Tools", "Docker"][0]


def on_fake_cards(folder, monkeypatch, capacity, count, meeting=0, **settings):
    """The plug-in's cards, as if their driver gave each a model and 10 GiB."""
    (folder / "lost").mkdir()
    facts = BuildFacts("", "", [], {fake_device.NAME: [("Fake 100", 10 * GIB)] * count})
    monkeypatch.setattr(custom, "probe_build", lambda: facts)
    variables = {**fake_device.environment(count), "FAKE_DEVICE_LOST": str(folder / "lost"), "MEETING": str(meeting)}
    return faulty_pool(folder, capacity, variables, device=fake_device.NAME, **settings)


def test_eight_cards_share_the_work_and_a_lost_ones_cases_go_to_the_others(tmp_path, monkeypatch, capfd):
    with on_fake_cards(tmp_path, monkeypatch, Capacity(workers=8), count=8, meeting=8) as pool:
        build = pool.describe_build()
        assert (build.hardware, build.flags["FLAGS_cudnn_deterministic"]) == ("Fake 100", "1")
        assert (pool.workers, pool.card_memory_budget) == (8, 9.5 * GIB)
        # None of these ends until eight cards are at work.
        assert len(list(pool.run([[job("fault_on_card", 8)]] * 8))) == 8
        seen = logged(tmp_path, "cards")
        assert Counter(card for card, _ in {(row["card"], row["pid"]) for row in seen}) == dict.fromkeys(range(8), 1)
        assert all((row["pinned"], row["flag"]) == (str(row["card"]), "1") for row in seen)

        batches = [[job("fault_on_card", 10 * batch + number) for number in range(5)] for batch in range(1, 17)]
        batches[3].insert(2, job("fault_lose_card_once"))
        results = run(pool, *batches)
        assert {result.status for result in results.values()} == {"pass"}
        (lost,) = (tmp_path / "lost").iterdir()
        assert re.search(f"FakeCPU {lost.name} is taken out.*finds no FakeCPU", capfd.readouterr().err)
        assert [loss.partition(" is")[0] for loss in pool.losses()] == [f"FakeCPU {lost.name}"]

        before = len(logged(tmp_path, "cards"))
        run(pool, *batches)
        assert int(lost.name) not in {row["card"] for row in logged(tmp_path, "cards")[before:]}
    assert not survivors([row["pid"] for row in seen])


def test_a_case_waits_for_a_card_that_others_fill_and_the_last_cards_loss_ends_the_run(tmp_path, monkeypatch, capfd):
    answers = [GIB, GIB, GIB]
    monkeypatch.setattr(
        "apitest.engine.slot_resources.free_memory_now", lambda *_: answers.pop() if answers else 9 * GIB
    )
    with on_fake_cards(tmp_path, monkeypatch, Capacity(), count=1) as pool:
        assert [row.status for row in run(pool, [job("tanh", card_memory=8 * GIB)]).values()] == ["pass"]
        assert not answers
        assert "waiting for 8,192 MiB on FakeCPU 0" in capfd.readouterr().err
        with pytest.raises(IncompleteError, match="no working FakeCPU card is left:\n  card 0: "):
            run(pool, [job("fault_lose_card_once"), job("tanh")])


def test_sticky_errors_and_sanitizer_reports_are_pinned_on_their_cases(tmp_path, monkeypatch):
    script = f'echo "$@" > {tmp_path}/arguments; echo "========= COMPUTE-SANITIZER"; shift 4; "$@"; exit $?'
    install(tmp_path, monkeypatch, "compute-sanitizer", script)
    with on_fake_cards(tmp_path, monkeypatch, Capacity(), count=1, sanitizer="memcheck") as pool:
        results = run(pool, [job("fault_sticky"), job("fault_on_card"), job("fault_overrun")])
    sticky, sound, overrun = results.values()
    assert (tmp_path / "arguments").read_text().startswith("--tool memcheck")
    assert (sticky.status, sticky.confirmed) == ("crash", True)
    assert "CUDA error(700)" in sticky.message
    assert sound.status == "pass"
    # Once, with its repeats: had it followed the sticky error in one process, it would have been run again.
    assert len({row["pid"] for row in logged(tmp_path, "cards")}) == 1
    assert (overrun.status, overrun.confirmed) == ("crash", True)
    assert overrun.message == "compute-sanitizer: Invalid __global__ write of size 4 bytes in phi::Overrun"


def test_a_sanitizers_warning_is_no_finding():
    passed = result(unary("abs"), "pass")
    assert (
        with_report(passed, ["Warning: Race reported between Write access at k()", "ERROR SUMMARY: 0 errors"]) is None
    )
    race = with_report(passed, ["Error: Race reported between Write access at 0x70 in phi::AbsGrad(float*)"])
    assert replace(race, detail="").amended(text="") == result(unary("abs"), "crash", stage="backward")


def test_a_launch_that_is_refused_outside_the_eager_run_is_no_pass(monkeypatch):
    from apitest.backends.paddle import placement
    from apitest.modes import on_device

    refused = []

    def check(trial):
        refused.append(OSError("(External) CUDA error(9), invalid configuration argument."))
        return on_device.Checked(on_device.Verdict(on_device.Status.PASS))

    def ask_cuda():
        if refused:
            raise refused.pop()

    monkeypatch.setattr(placement, "raise_kernel_errors", ask_cuda)
    assert on_device._with_own_kernel_errors(check, None).verdict.status == "paddle_error"
