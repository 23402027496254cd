"""`gpufs select` and `gpufs sweep`."""

import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from gpufs.cli import main
from tests import problems
from tests.cli.pages import Page

HOSTILE = ["=cmd()", "<script>x</script>", r"$\frac{$", "_a\x1b[2J", "@b"]
X, Y = problems.study(0, 45, 30)
X[:, 29] = X[:, 0]
NAMES = np.array([HOSTILE[j // 4] if j % 4 == 0 and j < 20 else f"g{j}" for j in range(30)])
COLUMNS = ["rank", "feature", "weight", "relevance", "copies"]
COLUMNS += ["description", "highest_in", "effect_size"]
QUICK = ["--folds", "3", "--subsamples", "5"]


@pytest.fixture
def file(tmp_path):
    pd.DataFrame(X, columns=NAMES).assign(y=Y).to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv"


def run(*arguments):
    return main([*map(str, arguments), "--target", "y"])


@pytest.mark.parametrize(
    ("method", "selector"),
    [
        ("qpfs", gpufs.QPFS(30)),
        ("mrmr", gpufs.MRMR(30)),
        ("l1svm", gpufs.L1SVC(n_features_to_select=30, standardize=True)),
    ],
)
def test_select_prints_the_librarys_ranking_as_csv(file, capsys, method, selector):
    assert run("select", file, "--method", method) == 0
    out, err = capsys.readouterr()
    table, order = pd.read_csv(io.StringIO(out)), selector.fit(X, Y).order_
    assert list(table) == COLUMNS
    assert list(table.feature) == ["'" * (name[0] in "=@") + name for name in NAMES[order]]
    assert_allclose(table.relevance, gpufs.mutual_info(X, Y)[order], atol=1e-9)
    assert table.set_index("feature").copies.dropna().to_dict() == {"'=cmd()": "g29"}
    assert "45 samples, 30 features" in err
    assert "3 classes: 0 (15), 1 (15), 2 (15)" in err
    assert ("standardised, and missing values filled" in err) == (method == "l1svm")


def test_l1svm_fills_missing_values(file, capsys):
    frame = pd.read_csv(file)
    frame.iloc[::5, :8] = np.nan
    frame.to_csv(file, index=False)
    assert run("select", file, "--method", "l1svm", "--C", 0.3, "-k", 3) == 0
    filled = StandardScaler().fit_transform(frame.fillna(frame.mean()).iloc[:, :30])
    expected = np.sort(np.abs(gpufs.L1SVC(0.3).fit(filled, Y).coef_).max(axis=0))[::-1]
    assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out)).weight.abs(), expected[:3])


def test_a_terminal_gets_a_table_without_control_characters(file, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    run("select", file)
    out = capsys.readouterr().out
    assert out.split("\n")[0].split() == COLUMNS
    assert "\x1b" not in out


def test_output_is_never_an_input(file, capsys):
    before = file.read_bytes()
    (link := file.with_name("link.csv")).symlink_to(file)
    os.link(file, twin := file.with_name("twin.csv"))
    for path in (file, link, twin):
        assert run("select", file, "-o", path) == run("sweep", file, "--report", path) == 2
    assert file.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_no_other(file, monkeypatch):
    (out := file.with_name("out.csv")).write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert run("select", file, "-o", out) == 2
    assert (out.read_text(), len(os.listdir(file.parent))) == ("old", 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--C", "1"], "--C applies only to --method l1svm"),
        (["--theta", "2"], "theta must be from 0 to 1"),
        (["--labels", "nowhere.csv"], "nowhere.csv: No such file"),
        (["-o", "nowhere/out.csv"], "in a folder that exists"),
        (["-o", "out.xlsx"], "does not write .xlsx"),
        (["--features-in", "rows"], "no row named 'y'"),
        (["--max-size", "1 kB"], "more than the limit"),
    ],
)
def test_bad_input_is_one_message_and_status_2(file, capsys, arguments, message):
    assert run("select", file, *arguments) == 2
    out, err = capsys.readouterr()
    assert not out
    assert re.search(f"gpufs: error: .*{message}", err.splitlines()[-1])


def test_help_imports_nothing_numerical():
    command = [sys.executable, "-X", "importtime", "-m", "gpufs", "sweep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--scheduler" in done.stdout
    assert not re.search("numpy|pandas|sklearn", done.stderr)


@pytest.mark.filterwarnings("ignore:.*near-constant")
def test_the_sweeps_estimate_is_nested_cross_validation(file):
    out = file.with_name("out.json")
    assert run("sweep", file, "-o", out, "-k", "2,8", "--seed", 4, *QUICK) == 0
    found, cv = json.loads(out.read_text()), StratifiedKFold(3, shuffle=True, random_state=4)
    search = gpufs.QPFSCV(cv, n_features=[2, 8])
    pipeline = make_pipeline(search, StandardScaler(), LinearSVC(dual=False, tol=1e-2))
    assert_allclose(found["nested_error"]["folds"], 1 - cross_val_score(pipeline, X, Y, cv=cv))
    assert found["chosen"] == search.fit(X, Y).best_params_
    assert [row["feature"] for row in found["features"]] == list(
        NAMES[search.order_[: search.n_features_]]
    )


@pytest.mark.parametrize("method", [["-k", "30"], ["--method", "l1svm", "--C", "0.5,2"]])
def test_the_report_is_one_page_in_which_names_stay_text(file, capsys, method):
    assert run("sweep", file, "--report", file.with_name("r.html"), *QUICK, *method) == 0
    page, (out, err) = Page(file.with_name("r.html")), capsys.readouterr()
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 6
    assert "script" not in page.tags
    for expected in (HOSTILE[1], "nested cross-validation", "Seed 0", f"numpy {np.__version__}"):
        assert expected in page.text
    assert pd.read_csv(io.StringIO(out)).chosen.sum() == 1
    assert "3/3" in err


def test_a_continuous_target(file):
    pd.read_csv(file).assign(y=X[:, 1] + X[:, 2]).to_csv(file, index=False)
    assert run("sweep", file, "--report", file.with_name("r.html"), *QUICK) == 0
    assert "root mean squared error" in Page(file.with_name("r.html")).text


def test_a_scheduler_gives_the_local_result(file, capsys):
    distributed = pytest.importorskip("distributed")
    arguments = "sweep", file, "-k", "3", *QUICK
    run(*arguments)
    expected = capsys.readouterr().out
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        assert run(*arguments, "--scheduler", cluster.scheduler_address) == 0
        assert cluster.scheduler.n_tasks > 0
    assert capsys.readouterr().out == expected
