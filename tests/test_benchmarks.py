"""The benchmarks' own logic. Nothing here is timed."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import brier_score_loss

from benchmarks import (
    baselines,
    calibration,
    compare,
    contenders,
    glmnet,
    gpu,
    quality,
    quality_methods,
    signature_quality,
    signature_studies,
    signature_tables,
    studies,
)
from benchmarks.quality_tables import Outcome, summary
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


@pytest.mark.parametrize(("job", "n_contests"), [("jmi", 2), ("signed", 1), ("sparse", 2)])
def test_each_contest_has_its_own_baseline(monkeypatch, job, n_contests):
    monkeypatch.setattr(studies, "load", lambda name: problems.study(0, n_features=120))
    monkeypatch.setattr(
        compare, "in_new_process", lambda function, *arguments: function(*arguments)
    )
    rows = compare.compare(job, "small", 1, ["praznik", "cupy"])
    assert all(row.agrees for row in rows)
    assert sum(row.speed == 1 for row in rows) == n_contests


def small_study(kind):
    """A synthetic study whose target follows its first column."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 60))
    signal = X[:, 0] + 0.1 * rng.normal(size=60)
    if kind == "classes":
        return X, (signal > 0).astype(int)
    if kind == "measurement":
        return X, signal
    return X, studies.survival(rng.random(60) < 0.8, np.exp(-signal))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name, method in quality_methods.METHODS.items()
        for kind in method.targets
        if method.package is None or find_spec(method.package)  # peers are no dependencies
    ],
)
def test_every_method_puts_a_plain_signal_first(name, kind):
    order = quality_methods.METHODS[name].select(*small_study(kind))
    assert order[0] == 0
    assert len(set(order)) == len(order)


def test_the_quality_command_prints_a_table_for_each_kind_of_target(monkeypatch, capsys):
    monkeypatch.setattr(studies, "load", small_study)
    data = ["--data", "classes", "measurement", "survival"]
    quality.main([*data, "--methods", "mrmr-signed", "f-test", "--jobs", "1"])
    printed = capsys.readouterr().out
    assert printed.count("| against mRMR, signed |") == 3
    assert printed.partition("In detail, survival")[2].count("F-test") == 0


def test_quality_selects_inside_each_fold_so_noise_gives_chance():
    X = np.random.default_rng(0).normal(size=(60, 3000))
    assert quality.measure("f-test", X, np.arange(60) % 2).errors.mean() > 35


def test_the_summary_pairs_the_studies_and_compares_the_top_twenty():
    def outcome(error):
        return Outcome(np.full((2, 4), error), [np.arange(50), np.arange(15, 65)], 0.5)

    results = {
        "old": {"a": outcome(10.0), "b": outcome(30.0)},
        "new": {"a": outcome(9.0), "b": outcome(27.0)},
        "partial": {"a": outcome(0.0)},
    }
    last = summary(results, ["a", "b"]).splitlines()[-1]
    assert last == "| new | 18.0 | 18.0 | 18.0 | 18.0 | 18.0 | −2.0 ± 1.0 | 25% | 0.500 |"


def test_the_cox_score_of_two_groups_is_the_log_rank_statistic():
    X, y = small_study("survival")
    group = X[:, 0] > 0
    censored = [
        stats.CensoredData.right_censored(some["time"], ~some["event"])
        for some in (y[group], y[~group])
    ]
    expected = stats.logrank(*censored).statistic ** 2
    assert_allclose(quality_methods.cox_scores(group[:, None], y), expected)


@pytest.fixture
def calls_to_r(monkeypatch):
    """Put a rule that knows nothing in R's place. Yields the arrays and options of each call."""
    calls = []

    def run(files, options):
        arrays = {name: np.frombuffer(contents) for name, contents in files.items()}
        calls.append((arrays, options))
        n_tested = len(arrays["X_test"]) * len(arrays["folds"]) // len(arrays["X"])
        width = len(set(arrays["y"])) if options[0].endswith("nomial") else 1
        values = f" {1 / width}" * (n_tested * width)
        return f"1.5\n30{values}\n7{values}\n"

    monkeypatch.setattr(glmnet, "_run", run)
    monkeypatch.setattr(quality.peers, "r_package_version", lambda name: "0.0")
    return calls


def test_glmnet_gets_columns_and_stratified_folds_and_gives_rows(calls_to_r):
    X = np.arange(60.0).reshape(30, 2)
    y = np.repeat(["c", "a", "b"], 10)
    result = glmnet.cv_glmnet(X, y, X[:4], alpha=0.5, grouped=True)
    ((arrays, options),) = calls_to_r
    assert options == ["multinomial", "0.5", "grouped", "10"]
    assert arrays["X"][:3].tolist() == [0, 2, 4]
    assert arrays["y"][::10].tolist() == [2, 0, 1]
    assert sorted(arrays["folds"][:10]) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert (result.seconds, result.best.n_features, result.small.n_features) == (1.5, 30, 7)
    assert result.best.values.shape == (4, 3)


def test_glmnet_gets_positive_times_in_the_same_order(calls_to_r):
    y = studies.survival(np.arange(10) < 5, [0, 0.5, 0.5, 9, 2, 3, 4, 5, 6, 7])
    glmnet.cv_glmnet(np.eye(10), y, np.eye(10))
    times, events = calls_to_r[0][0]["y"].reshape(2, 10)
    assert times.tolist() == [1, 2, 2, 9, 3, 4, 5, 6, 7, 8]
    assert events.tolist() == y["event"].tolist()


def test_the_cache_answers_only_for_the_same_data_and_options(calls_to_r, tmp_path):
    X, y = small_study("classes")
    for _ in range(2):
        glmnet.cv_glmnet(X, y, X[:2], cache=tmp_path)
        glmnet.cv_glmnet(X, y, X[2:4], cache=tmp_path)
        glmnet.cv_glmnet(X, 1 - y, X[:2], cache=tmp_path)
        glmnet.cv_glmnet(X, y, X[:2], alpha=0.5, cache=tmp_path)
    assert len(calls_to_r) == 4


def test_small_classes_and_unknown_times_are_left_out():
    classes = np.repeat(["a", "b", "c"], [5, 4, 6])
    assert set(classes[signature_studies.usable_rows(classes)]) == {"a", "c"}
    times = studies.survival([True] * 3, [0, np.nan, 2])
    assert signature_studies.usable_rows(times).tolist() == [True, False, True]


def test_missing_values_are_filled_from_the_training_rows_alone():
    X, X_test = signature_studies.fill_missing(np.c_[[1, 2, 9, np.nan]], np.c_[[50, np.nan]])
    assert (X.ravel().tolist(), X_test.ravel().tolist()) == ([1, 2, 9, 2], [50, 2])


def test_the_halved_brier_score_of_two_classes_is_the_usual_one():
    second, y = np.array([0.1, 0.6, 0.8, 0.7]), np.array([0, 0, 1, 1])
    scores = signature_quality.score(glmnet.Prediction(np.c_[1 - second, second], 3), y)
    expected = {"error": 25, "Brier": 100 * brier_score_loss(y, second), "features": 3}
    assert scores == pytest.approx(expected)


def test_concordance_counts_comparable_pairs_and_halves_ties():
    # The first event outranks two later samples and ties with one. The second outranks the sample
    # censored at its own time. The early censored sample is in no pair.
    y = studies.survival([True, True, False, False, False], [1, 2, 2, 3, 0.5])
    scores = signature_quality.score(glmnet.Prediction(np.array([3.0, 2, 1, 3, 9]), 1), y)
    assert scores["concordance"] == pytest.approx(3.5 / 5)


def test_the_signature_table_pairs_the_studies_and_marks_clear_differences():
    steady = np.array([[10.0, 13], [20, 23.1], [30, 32.9]])
    noisy = np.array([[10.0, 21], [20, 11], [30, 31]])
    results = {"a": {("error", 10): steady}, "b": {("error", 10): noisy}}
    assert signature_tables.table(results, {}).splitlines() == [
        "| study | error, ≤ 10 |",
        "| --- | --- |",
        "| a | 20.0 / 23.0† |",
        "| b | 20.0 / 21.0 |",
        "| **Mean, all (2)** | 20.0 / 22.0 |",
        "| Ours minus theirs | −2.0 ± 1.0 |",
    ]


def test_signatures_predict_a_plain_signal_in_each_kind_of_target(calls_to_r, monkeypatch, capsys):
    monkeypatch.setattr(studies, "load", small_study)
    quality.main(["--signatures", "--data", "classes", "measurement", "survival"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if " | " in line]
    ours = {row[0][2:]: row[1].partition(" / ")[0] for row in rows}
    assert float(ours["classes"]) < 15
    assert float(ours["measurement"]) < 0.3
    assert float(ours["survival"]) > 0.85
    assert all(len(arrays["folds"]) == 48 for arrays, _ in calls_to_r)


def test_small_signatures_of_many_classes_meet_the_grouped_lasso(calls_to_r):
    X = small_study("classes")[0]
    small = signature_quality.predictions(X, np.arange(60) % 3, X[:2], None)[1]
    assert calls_to_r[-1][1][:3] == ["multinomial", "1.0", "grouped"]
    assert all(prediction.n_features <= 10 for prediction in small)


def test_stage_limits_total_under_eight_minutes():
    assert sum(stage.seconds for stage in gpu.stages().values()) < 480


def test_a_stage_reports_how_its_command_ended():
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_calibration_command_prints_a_table_for_each_claim(monkeypatch, capsys):
    monkeypatch.setattr(calibration, "_N_PERMUTATIONS", 1)
    monkeypatch.delenv("GPUFS_DATA", raising=False)
    calibration.main(["--studies", "1", "--jobs", "1"])
    printed = capsys.readouterr().out
    assert printed.startswith("Each figure is of 1 simulated studies")
    assert printed.count("\n| --- ") == 5
    assert "nan" not in printed
