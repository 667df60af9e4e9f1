"""`apitest engine`, and PaddleAPITest's log folders in `apitest diff`."""

from dataclasses import replace

import pytest

from apitest.compat.flags import parse_flags, translate
from apitest.compat.log_folder import open_log_folder
from apitest.core.errors import UsageError
from tests.command_line import apitest, case_file, make_run, result, rows, stored, unary
from tests.reporting import command, known_file

OLD_SPELLING = 'paddle.tanh(Tensor(paddle.Size([3]),"float32"))'
WRONG = 'paddle.unfold(Tensor([6],"float64"), 0, 3, 1, )'
INVALID = 'paddle.matmul(Tensor([2, 3],"float32"), Tensor([4, 5],"float32"), )'


def logs(folder):
    return {
        path.stem.removeprefix("api_config_"): sorted(text.splitlines())
        for path in folder.glob("*.txt")
        if (text := path.read_text())
    }


def log_folder(folder, **classes):
    folder.mkdir()
    for name, cases in classes.items():
        case_file(folder / f"api_config_{name}.txt", cases)
    case_file(folder / "checkpoint.txt", [case for cases in classes.values() for case in cases])
    return folder


def options(*flags, device="gpu"):
    return translate(parse_flags(flags), device)


def test_cards():
    chosen, remarks = options(
        "--accuracy=YES", "--num_gpus", "2", "--gpu_ids=0,2", "--num_workers_per_gpu", "-1", "--required_memory=1.5"
    )
    capacity = chosen.capacity()
    assert (capacity.cards, capacity.card_ids, capacity.workers_per_card, capacity.worker_memory) == (
        2,
        (0, 2),
        None,
        3 << 29,
    )
    assert not remarks
    alone = options("--accuracy", "True", "--num_gpus=0", "--gpu_ids=2-3")[0].capacity()
    assert (alone.workers, alone.cards, alone.card_ids) == (1, 1, (2,))
    assert options("--accuracy=1", "--num_gpus=-1", "--gpu_ids=-1")[0].capacity().cards is None


def test_checks():
    chosen, _ = options(
        "--accuracy=y",
        "--paddle_only=False",
        "--atol=1e-5",
        "--random_seed=7",
        "--test_amp=True",
        "--use_compute_sanitizer=True",
    )
    assert (chosen.atol, chosen.rtol, chosen.seed, chosen.amp, chosen.sanitizer) == (1e-5, 0.01, 7, True, "memcheck")
    chosen, _ = options(
        "--custom_device_vs_gpu=True", "--custom_device_vs_gpu_mode=download", "--log_dir=l", "--bitwise_alignment=True"
    )
    assert (chosen.mode, str(chosen.against), chosen.record, chosen.bitwise) == ("device", "l/outputs", None, True)


def test_a_flag_with_no_effect_says_so():
    flags = [
        "--num_gpus=8",
        "--gpu_ids=0-7",
        "--test_amp=True",
        "--atol=0",
        "--use_cached_numpy=True",
        "--test_backward=False",
    ]
    chosen, remarks = options("--paddle_only=True", "--use_compute_sanitizer=False", *flags, device="cpu")
    assert sorted(remark.partition(" has no effect: ")[0] for remark in remarks) == sorted(
        flag.partition("=")[0] for flag in flags
    )
    assert (chosen.amp, chosen.atol, chosen.cards) == (False, None, None)


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "exactly one mode"), (["--accuracy=1", "--paddle_only=1"], "exactly one mode"), (["--accuracy=maybe"], "'maybe' is none of"), (["--accuracy=1", "--atol=nan"], "--atol"), (["--accuracy=1", "--gpus=2"], "--gpus"), (["--accuracy=1", "--gpu_ids=3-1"], "--gpu_ids")],
)  # fmt: skip
def test_bad_flags(flags, words):
    with pytest.raises(UsageError, match=words):
        parse_flags(flags)


def test_one_case_with_the_default_folder(tmp_path):
    case = 'paddle.abs(Tensor([1, 100],"float64"), )'
    done = apitest("engine", "--paddle_only=True", f"--api_config={case}", "--test_cpu=True", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "device: cpu" in done.stderr
    assert logs(tmp_path / "tester/api_config/test_log") == {"pass": [case], "checkpoint": [case]}


def test_resuming_the_old_tools_run_and_retesting(tmp_path):
    folder = log_folder(tmp_path / "log", paddle_crash=[unary("sin")])
    # That tool was killed in the middle of a line.
    (folder / "checkpoint.txt").write_text(f"{unary('sin')}\npaddle.co")
    lines = [
        unary("sin").replace(", )", ")"),
        OLD_SPELLING,
        unary("abs"),
        unary("abs"),
        WRONG,
        INVALID,
        "paddle.cut(Tens",
    ]
    flags = ["engine", "--accuracy=True", "--num_gpus=0", "--test_cpu=True", f"--log_dir={folder}"]
    done = apitest(
        *flags,
        f"--api_config_file={case_file(tmp_path / 'cases.txt', lines)}",
        "--generate_failed_tests=True",
        "--test_tol=True",
    )
    assert done.returncode == 1, done.stderr
    written = logs(folder)
    assert written.pop("checkpoint") == sorted({unary("sin"), "paddle.co", *lines[1:]})
    others = {"accuracy_error": [WRONG], "skip": [INVALID], "numpy_error": [lines[-1]]}
    assert written == {"paddle_crash": [unary("sin")], "pass": [unary("abs"), OLD_SPELLING], **others}
    (script,) = (folder / "failed_tests").iterdir()
    assert "paddle.unfold(x, 0, 3, 1)" in script.read_text()
    assert len((folder / "tol.csv").read_text().splitlines()) == 4

    assert apitest(*flags, "--retest=crash,accuracy_error").returncode == 1
    again = logs(folder)
    assert len(again.pop("checkpoint")) == 7
    assert again == {"pass": [unary("abs"), unary("sin"), OLD_SPELLING], **others}


def test_it_obeys_known_yaml_and_a_size_limit_and_its_logs_equal_its_run_folder(tmp_path):
    lines = [unary("abs"), WRONG, unary("sin"), unary("cos", 500)]
    (tmp_path / "reports").mkdir()
    known_file(tmp_path / "reports", "api: paddle.unfold", "api: paddle.sin, device: cpu, skip: true")
    flags = ["--accuracy=True", "--test_cpu=True", "--num_gpus=0", "--log_dir=logs", "--max-elements", 100]
    done = apitest("engine", *flags, f"--api_config_file={case_file(tmp_path / 'cases.txt', lines)}", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    folders = (tmp_path / "logs", tmp_path / "logs" / "apitest-accuracy")
    assert [stored(folders[1])[case].status for case in lines] == ["pass", "mismatch", "skipped", "too_big"]
    assert logs(folders[0])["skip"] == sorted(lines[2:])
    assert changes(*folders) == changes(*reversed(folders)) == (0, {})


def test_one_writer_at_a_time(tmp_path):
    with open_log_folder(tmp_path), pytest.raises(UsageError, match="another apitest"), open_log_folder(tmp_path):
        pass


def changes(base, head):
    done = command("diff", base, head, "--json")
    return done.returncode, {row["api"]: (row["change"], row["base"], row["head"]) for row in rows(done.stdout)}


def test_diff_reads_both_namings(tmp_path):
    base = log_folder(
        tmp_path / "2025", **{"pass": [OLD_SPELLING, unary("abs")]}, accuracy_error=[unary("sin"), unary("cos")]
    )
    head = log_folder(
        tmp_path / "2026",
        **{"pass": [unary("sin"), unary("abs")]},
        paddle_accuracy=[unary("cos")],
        paddle_cuda=[unary("tanh")],
    )
    assert changes(base, head) == (
        1,
        {"paddle.tanh": ("regressed", "pass", "crash"), "paddle.sin": ("fixed", "mismatch", "pass")},
    )


def test_diff_of_a_log_folder_and_a_run(tmp_path):
    base = log_folder(tmp_path / "log", **{"pass": [unary("abs")]}, accuracy_error=[unary("sin")], skip=[unary("cos")])
    results = [result(unary("abs"), "pass"), result(unary("sin"), "imprecise"), result(unary("cos"), "invalid")]
    same = make_run(tmp_path / "same", [*results, replace(results[0], variation="special")])
    assert changes(base, same) == (0, {})
    worse = make_run(tmp_path / "worse", [result(unary("abs"), "mismatch"), *results[1:]])
    assert changes(base, worse) == (1, {"paddle.abs": ("regressed", "pass", "mismatch")})
