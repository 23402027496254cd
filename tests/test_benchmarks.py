"""The benchmarks' own logic. Nothing here is timed."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import baselines, compare, contenders, gpu, studies
from gpufs import backends
from gpufs.backends.host import to_host
from tests import naive, problems


def test_the_baseline_matrix_is_right(backend):
    levels = naive.discretize(problems.study(0)[0])
    found = baselines.information_by_matrix_products(
        backends.current().to_device(levels), backends.current().xp, 16
    )
    assert_allclose(to_host(found), naive.information_matrix(levels), atol=1e-6)


@pytest.mark.parametrize("faulty", [False, True])
def test_a_ratio_is_quoted_only_when_the_answers_agree(monkeypatch, faulty):
    monkeypatch.setattr(studies, "load", lambda name: problems.study(0))
    monkeypatch.setattr(
        compare, "in_new_process", lambda function, *arguments: function(*arguments)
    )
    if faulty:
        monkeypatch.setattr(contenders.gpufs, "mutual_info_matrix", lambda X: np.ones((40, 40)))
    rows = compare.compare("matrix", "small", 1, ["praznik", "fast-select"])
    assert [row.contender for row in rows if row.speed is None] == ["matrix, numba"] * faulty


def test_the_gpu_command_fits_in_eight_minutes_and_reports_each_stage():
    assert sum(stage.seconds for stage in gpu.stages().values()) < 480
    assert gpu.run([sys.executable, "-c", ""], 60) == "passed"
    assert gpu.run([sys.executable, "-c", "exit(3)"], 60) == "exit status 3"
    assert gpu.run([sys.executable, "-c", "import time; time.sleep(60)"], 0.1).startswith("stopped")
    assert gpu.run(["no-such-sanitizer"], 1) == "no-such-sanitizer is not on PATH"


def test_the_gpu_stages_can_run_singly(monkeypatch, capsys):
    commands = []
    monkeypatch.setattr(backends, "obstacle", lambda name: None)
    monkeypatch.setattr(gpu, "run", lambda command, seconds: commands.append(command) or "passed")
    assert gpu.main(["race"]) == 0
    (command,) = commands
    assert "racecheck" in command
    assert "fit_linear" in command[command.index("--kernel-name") + 1]
    assert capsys.readouterr().out.split() == ["race", "0", "s", "passed"]


def test_what_a_plain_gpu_image_lacks_is_imported_only_where_it_is_used():
    code = """
import sys

class PlainImage:
    def find_spec(name, path=None, target=None):
        if name in ("clarabel", "highspy", "openpyxl", "polars"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, PlainImage)
import benchmarks.__main__, benchmarks.device, pytest
from gpufs.cli import main
chosen = ["tests/qpfs/test_solver.py", "tests/estimators/test_sample_weight.py", "tests/inputs"]
sys.exit(main(["check"]) or pytest.main([*chosen, "-p", "no:cacheprovider", "-k", "not cupy"]))
"""
    settings = {**os.environ, "PYTEST_ADDOPTS": ""}
    done = subprocess.run(
        [sys.executable, "-c", code], env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for package in ("clarabel", "highspy", "polars"):
        assert f"Left out for want of {package}" in done.stdout


def test_gcm_files_are_stacked(tmp_path):
    (data := tmp_path / "a.gct").write_text("#1.2\n1\t2\nName\tDescription\ts\tt\ng\tna\t1\t2\n")
    (labels := tmp_path / "a.cls").write_text("2 2 1\n# u v\n0 1\n")
    X, y = studies.load_gcm([data, labels] * 2)
    assert (X.ravel().tolist(), y.tolist()) == ([1, 2, 1, 2], list("uvuv"))
