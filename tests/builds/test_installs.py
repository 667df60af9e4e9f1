"""What a build gets beside Paddle, and on which Python. Nothing is installed."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from docker.errors import ImageNotFound

from apitest.builds import check_imports, image, install, pythons, venv
from apitest.builds.lookup import resolve_build
from apitest.builds.schema import load_matrix
from apitest.core.errors import IncompleteError
from tests.command_line import ROOT
from tests.matrix_files import serving

MATRIX = load_matrix(ROOT / "matrix.yaml")


def test_a_python_that_paddle_lacks_is_swapped_for_the_newest_that_works(tmp_path, monkeypatch):
    monkeypatch.setattr(pythons, "sys", SimpleNamespace(version_info=SimpleNamespace(minor=14), executable="python"))
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(IncompleteError, match=r"(?s)no wheel for Python 3\.14.*uv python install 3\.12"):
        pythons.python_for(resolve_build("2.6.2", MATRIX))
    for version, target in (("3.13", "/bin/false"), ("3.12", sys.executable), ("3.10", sys.executable)):
        (tmp_path / f"python{version}").symlink_to(target)
    assert pythons.python_for(resolve_build("3.3.1", MATRIX)) == tmp_path / "python3.12"
    (wheel := tmp_path / "paddlepaddle-0.0.0-cp310-cp310-any.whl").touch()
    assert pythons.python_for(resolve_build(str(wheel), MATRIX)) == tmp_path / "python3.10"


def test_a_devices_build_never_falls_back_on_cuda_torch(tmp_path, monkeypatch):
    cpu, gpu = (resolve_build(f"release-{device}", MATRIX) for device in ("cpu", "gpu"))
    (tmp_path / "torch").mkdir()
    with serving(tmp_path) as address:
        monkeypatch.setenv("APITEST_TORCH_INDEX", address)
        assert install.torch_steps(gpu) == [[f"--index-url={address}", "torch==2.13.0"]]
    assert install.torch_steps(gpu) == [["torch==2.13.0+cpu"]]
    assert install.torch_steps(cpu) == [["torch==2.13.0"]]


CLASH = "import sys\nif {!r} in sys.modules: raise ImportError('undefined symbol: ncclCommRegister')"
NO_DRIVER = "raise ImportError('libcuda.so.1')"


@pytest.mark.parametrize(
    ("device", "paddle", "torch", "problem"),
    [
        ("gpu", "", "", None),
        ("gpu", "", CLASH.format("paddle"), "nccl"),
        ("gpu", CLASH.format("torch"), "", "nccl"),
        ("gpu", NO_DRIVER, "", None),
        ("gpu", NO_DRIVER, "raise OSError('libcudnn')", "libcudnn"),
        ("cpu", NO_DRIVER, "", "libcuda"),
    ],
)
def test_the_frameworks_must_load_together(tmp_path, monkeypatch, device, paddle, torch, problem):
    (tmp_path / "paddle.py").write_text(paddle)
    (tmp_path / "torch.py").write_text(torch)
    monkeypatch.chdir(tmp_path)
    found = check_imports.problem_on(device)
    assert problem in found if problem else found is None


def test_tensorrt_is_that_of_the_builds_cuda():
    def extras(build):
        return install.with_versions(build.for_mode("tensorrt").requirements, build.version, build.origin)

    gpu = resolve_build("release-gpu", MATRIX)
    assert extras(gpu) == ["tensorrt-cu12==10.5.0"]
    assert extras(replace(gpu, index=gpu.index.replace("cu126", "cu130"))) == ["tensorrt-cu13==10.13.*"]
    assert extras(replace(gpu, packages=("tensorrt-cu12==10.7.0",))) == []
    assert extras(resolve_build("release-cpu", MATRIX)) == []


@pytest.fixture
def gpu_wheel(tmp_path, monkeypatch):
    (tmp_path / "torch").mkdir()
    monkeypatch.setenv("APITEST_TORCH_INDEX", tmp_path.as_uri())
    monkeypatch.setenv("APITEST_CACHE", str(tmp_path / "cache"))
    (wheel := tmp_path / "paddlepaddle_gpu-3.3.1-py3-none-any.whl").touch()
    return resolve_build(str(wheel), MATRIX, "gpu").for_mode("tensorrt")


def test_a_venv_takes_a_fitting_python_checks_its_imports_and_builds_tensorrt_anew(gpu_wheel, tmp_path, monkeypatch):
    commands = []

    def run_step(build, command):
        commands.append(command)
        if "venv" in command:
            (folder := Path(command[-1], "bin")).mkdir(parents=True)
            (folder / "python").symlink_to(sys.executable)

    monkeypatch.setattr(install, "run_step", run_step)
    monkeypatch.setattr(venv, "python_for", lambda build: tmp_path / "python3.12")
    monkeypatch.setattr(venv, "_VERSIONS", "print({})")
    venv.prepare(gpu_wheel)
    make, paddle, torch, check, tensorrt = commands
    assert make[0] == str(tmp_path / "python3.12")
    assert (gpu_wheel.paddle in paddle, torch[-1]) == (True, "torch==2.13.0")
    assert check[1:] == [str(install.IMPORT_CHECK), "gpu"]
    assert tensorrt[-2:] == ["--no-cache-dir", "tensorrt-cu12==10.5.0"]
    assert "--no-cache-dir" not in paddle


def test_an_image_upgrades_pip_before_torch_and_checks_its_imports_after_the_last_install(gpu_wheel, monkeypatch):
    engine, build = MagicMock(), MagicMock(return_value="id")
    engine.images.get.side_effect, engine.images.pull.return_value.id = ImageNotFound(""), "base"
    monkeypatch.setattr(image, "_build", build)
    image.prepare(engine, gpu_wheel, MATRIX.device("gpu"))
    _, _, files, arguments, _ = build.call_args.args
    assert (files["steps/torch/0.txt"], arguments["DEVICE"]) == (b"pip>=23.2", "gpu")
    assert b"tensorrt-cu12" in files["steps/mode/0.txt"]
    assert b"RUN python /steps/check_imports.py" in files["Dockerfile"].rpartition(b"RUN pip-steps")[2]
