"""Adds real segfaults, hangs and exits to Paddle in the workers of a test's run, as `paddle.fault_*`."""

# ruff: noqa: SIM112

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

libc = ctypes.PyDLL(None)
state = {"is_damaged": False}


def path(name):
    return Path(os.environ["FAULT_FOLDER"], name)


def log(name, **facts):
    with path(name).open("a") as file:
        file.write(json.dumps({"pid": os.getpid(), **facts}) + "\n")


def first_time(name):
    marker = path(name)
    is_first = not marker.exists()
    marker.touch()
    return is_first


def segfault(x):
    ctypes.string_at(0)


def hang(x):
    first_time("hanging")
    # PyDLL keeps the interpreter lock, as a stuck kernel would.
    while True:
        libc.sleep(1000)


def spin(x):
    while True:
        pass


def exit_zero(x):
    libc._exit(0)


def segfault_once(x):
    return segfault(x) if first_time("segfault") else x.clone()


def raise_once(x):
    if first_time("raise"):
        raise RuntimeError("only this once")
    return x.clone()


def killed_once(x):
    if first_time("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    return x.clone()


def damage(x):
    state["is_damaged"] = True
    return x.clone()


def victim(x):
    return segfault(x) if state["is_damaged"] else x.clone()


def stray_write(x):
    """Fatal only in a heap that has been used, by anything."""
    was_damaged, state["is_damaged"] = state["is_damaged"], True
    return segfault(x) if was_damaged else x.clone()


def segfault_in_backward(x):
    result = x.clone()
    result.register_hook(segfault)
    return result.clone()


def double_free(x):
    libc.malloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.malloc(5000))
    libc.malloc(5000)
    libc.free(block)
    libc.free(block)


def change_input(x):
    return x.detach().scale_(2.0).clone()


def by_draw(x):
    """Three faults, each of which only some special draws reach."""
    values = x.numpy()
    if values[0] == float("-inf"):
        hang(x)
    return segfault(x) if values[0] == 0 and values[1:].all() else change_input(x) if x.isnan().any() else x.clone()


def unwritten_input(x):
    return x.detach().copy_(sys.modules["paddle"].empty(x.shape), True).clone()


def flood(x):
    os.write(1, b"noise\n" * 2_000_000)
    return x.clone()


def go_static(x):
    result = x.detach()
    sys.modules["paddle"].enable_static()
    return result


def endless_flood(x):
    """Ends only once the coordinator has cut the output back."""
    size = 0
    while (latest := os.fstat(1).st_size) >= size:
        size = latest
        os.write(1, b"noise\n" * 100_000)
        time.sleep(0.005)
    return x.clone()


def kill_server_once(x):
    if first_time("server"):
        supervisor = psutil.Process().parent()
        supervisor.parent().kill()
        supervisor.kill()
        hang(x)
    return x.clone()


def leave_children(x):
    """Leaves a forked child, another program and a temporary file behind."""
    if (forked := os.fork()) == 0:
        while True:
            libc.sleep(1000)
    log("leftovers", children=[forked, subprocess.Popen(["sleep", "1000"]).pid], file=tempfile.mkstemp()[1])
    return x.clone()


def leave_children_and_die(x):
    segfault(leave_children(x))


def tick(x):
    log("ticks")
    time.sleep(0.005)
    return x * 2


def wait(x):
    while not path("released").exists():
        time.sleep(0.01)
    return x.clone()


def release(x):
    first_time("released")
    return x.clone()


def allocate(x):
    """Holds a MiB for each element for a moment, and notes which other such cases run meanwhile."""
    mine = path(f"running-{os.getpid()}")
    try:
        mine.touch()
        log("tries", size=x.shape[0])
        block = sys.modules["numpy"].empty(x.shape[0] << 20, "uint8")
        time.sleep(0.03)
        log("allocations", size=block.size >> 20, others=len(list(mine.parent.glob("running-*"))) - 1)
    finally:
        mine.unlink()
    return x.clone()


def allocate_or_abort(x):
    # C++'s operator new, whose exception nothing catches.
    ctypes.CDLL("libstdc++.so.6")._Znwm(ctypes.c_size_t(x.shape[0] << 20))
    return x.clone()


def on_card(x):
    """Notes its card. With as many elements as `MEETING`, it waits until so many cards are at work."""
    card = x.place.custom_device_id()
    log("cards", card=card, pinned=state["pinned"], size=x.shape[0], flag=os.environ["FLAGS_cudnn_deterministic"])
    while x.shape[0] == int(os.environ["MEETING"]) > len(cards_seen()):
        time.sleep(0.05)
    return sys.modules["paddle"].tanh(x)


def cards_seen():
    return {json.loads(line)["card"] for line in path("cards").read_text().splitlines()}


def lose_card_once(x):
    if first_time("losing"):
        Path(os.environ["FAKE_DEVICE_LOST"], str(x.place.custom_device_id())).touch()
    return sys.modules["paddle"].to_tensor(x.numpy())


def sticky(x):
    """As CUDA does, it fails every later call of the process."""

    def fail(*args, **kwargs):
        raise OSError("(External) CUDA error(700), an illegal memory access was encountered.")

    sys.modules["paddle"].tanh = fail
    fail()


def overrun(x):
    """Prints what compute-sanitizer would, where it would."""
    report = ["Invalid __global__ write of size 4 bytes", "    at void phi::Overrun<float>(float*)+0x70", ""]
    with open(f"/proc/{os.getppid()}/fd/1", "a") as file:
        file.writelines(f"========= {line}\n" for line in report)
    return sys.modules["paddle"].tanh(x)


FAULTS = [segfault, hang, exit_zero, segfault_once, segfault_in_backward, double_free, raise_once, killed_once, damage]
FAULTS += [
    by_draw,
    victim,
    stray_write,
    flood,
    go_static,
    endless_flood,
    kill_server_once,
    leave_children,
    leave_children_and_die,
    tick,
    wait,
    release,
]
FAULTS += [allocate, allocate_or_abort, on_card, lose_card_once, sticky, overrun, spin, change_input, unwritten_input]

STARTS = ("multiprocessing.forkserver ", "multiprocessing.spawn ", "-m apitest.engine.remote")
if any(start in " ".join(sys.orig_argv) for start in STARTS):
    state["pinned"] = os.environ.get("FLAGS_selected_FakeCPUs")
    if (at_import := os.environ.get("FAULT_AT_IMPORT")) == "missing":
        sys.modules["paddle"] = None
    elif at_import:
        globals()[at_import](None)
    else:
        import paddle

        for fault in FAULTS:
            setattr(paddle, f"fault_{fault.__name__}", fault)
        if os.environ.get("FAULTS_WITH_RULES"):
            paddle.assign, paddle.clone = allocate, allocate_or_abort
        # Among several cards, a lost one is not even found by a new process, as when it has fallen off the bus.
        if os.environ.get("MEETING", "0") != "0" and Path(os.environ["FAKE_DEVICE_LOST"], state["pinned"]).exists():
            paddle.base.core.get_available_custom_device = list
