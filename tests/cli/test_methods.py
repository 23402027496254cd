"""The table of methods, and how the command words what the library says."""

import csv
import io
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from gpufs.cli import main
from gpufs.studies import METHODS
from gpufs.studies.methods import SelectionMethod
from tests import problems

X, Y = problems.study(0, 45, 30)


class FTest(SelectionMethod):
    title = "The F-test"

    def selector(self, k):
        return SelectKBest(k=k)


@pytest.fixture(autouse=True)
def toy_method(monkeypatch):
    monkeypatch.setitem(METHODS, "ftest", f"{__name__}:FTest")


def write(file, y=Y, names=()):
    frame = (
        pd.DataFrame(X).add_prefix("g").rename(columns={f"g{j}": n for j, n in enumerate(names)})
    )
    frame.assign(y=y).to_csv(file, index=False)
    return file


def run(*arguments):
    return main([*map(str, arguments), "--target", "y"])


def test_select_takes_a_new_method(tmp_path, capsys):
    assert run("select", write(tmp_path / "a.csv"), "--method", "ftest", "-k", 5) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table.feature) == [f"g{j}" for j in np.argsort(-f_classif(X, Y)[0])[:5]]


@pytest.mark.parametrize(
    ("method", "title", "selector", "option"),
    [
        ("ftest", "The F-test", SelectKBest(), "k"),
        ("mrmr", "mRMR", gpufs.MRMR(1), "n_features_to_select"),
    ],
)
def test_sweep_and_its_report_take_any_method(tmp_path, method, title, selector, option):
    out, page = tmp_path / "out.json", tmp_path / "page.html"
    arguments = "-k", "1,3,8", "--folds", 3, "--subsamples", 4, "-o", out, "--report", page
    assert run("sweep", write(tmp_path / "a.csv"), "--method", method, *arguments) == 0

    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    model = LinearSVC(dual=True, tol=1e-8, max_iter=1_000_000)
    pipeline = Pipeline([("select", selector), ("scale", StandardScaler()), ("svm", model)])
    search = GridSearchCV(pipeline, {f"select__{option}": [1, 3, 8]}, cv=cv).fit(X, Y)
    support = search.best_estimator_["select"].get_support(indices=True)
    found = json.loads(out.read_text())
    assert found["chosen"] == {"n_features": len(support)}
    assert {row["feature"] for row in found["features"]} == {f"g{j}" for j in support}
    assert_allclose(found["nested_error"]["folds"], 1 - cross_val_score(search, X, Y, cv=cv))
    text = page.read_text("utf-8")
    assert f"{title} chose\n  <b>{len(support)} of 30 features</b> from 45 samples.</p>" in text
    assert text.count("<img") == 5


def test_a_flag_of_another_method_is_refused(tmp_path, capsys):
    assert run("select", write(tmp_path / "a.csv"), "--method", "ftest", "--bins", 4) == 2
    assert "--bins applies only to --method qpfs, mrmr, jmi or cmim." in capsys.readouterr().err


def test_theta_may_be_sampled(tmp_path, capsys):
    assert run("select", write(tmp_path / "a.csv"), "--theta", "sampled") == 0
    assert f"theta = {gpufs.QPFS(theta='sampled').fit(X, Y).theta_:.4f}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (np.arange(45), ["select"], "Pass --target-type continuous for measurements"),
        (Y, ["select", "--max-size", "big"], "--max-size must be bytes"),
        (Y, ["sweep", "--theta", "0.5,2"], "--theta must be from 0 to 1; got 2.0."),
        (Y, ["sweep", "-k", "99", "--folds", "2"], "warning: -k goes up to 99"),
        (Y, ["sweep", "--jobs", "0"], "--jobs must be"),
        (np.r_[Y[1:], 7], ["sweep"], "--ignore NAME leaves out a sample."),
    ],
)
@pytest.mark.filterwarnings("default::UserWarning")
def test_options_are_spelled_as_flags(tmp_path, capsys, y, arguments, message):
    run(*arguments, write(tmp_path / "a.csv", y))
    assert message in capsys.readouterr().err


def test_an_error_carries_its_option_also_out_of_a_worker():
    with pytest.raises(ValueError, match="n_bins must be") as caught:
        gpufs.QPFS(n_bins=1).fit(X, Y)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (again.option, str(again)) == ("n_bins", str(caught.value))


def test_the_users_own_words_are_never_respelled(tmp_path, capsys):
    assert main(["select", str(write(tmp_path / "max_size.csv")), "--target", "nothing"]) == 2
    assert "error: max_size.csv" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("command", [["select"], ["sweep", "-k", "2", "--folds", "2"]])
def test_the_file_is_written_though_nobody_reads_the_messages(tmp_path, command):
    out = tmp_path / "out.csv"
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*command, write(tmp_path / "a.csv"), "--target", "y", "-o", out]
    done = subprocess.run([sys.executable, "-m", "gpufs", *arguments], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert len(pd.read_csv(out)) > 1


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_no_spreadsheet_splits_a_formula_off_a_name(tmp_path, suffix):
    names = ["a;=1+1", "x\t=2+2", 'q,"=3', "s =4"]
    out = tmp_path / f"out{suffix}"
    assert run("select", write(tmp_path / "a.csv", names=names), "-o", out) == 0
    text = out.read_text("utf-8")
    assert all('"' + name.replace('"', '""') + '"' in text for name in names)
    rows = csv.reader(io.StringIO(text), delimiter="," if suffix == ".csv" else "\t")
    assert {row[1] for row in rows} >= set(names)


def test_l1svm_lets_the_classes_take_turns(tmp_path, capsys):
    arguments = "--method", "l1svm", "--rank-by", "class", "-k", 6
    assert run("select", write(tmp_path / "a.csv"), *arguments) == 0
    selector = gpufs.L1SVC(n_features_to_select=6, standardize=True, rank_by="class").fit(X, Y)
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table.feature) == [f"g{j}" for j in selector.order_[:6]]
    assert run("select", tmp_path / "a.csv", "--rank-by", "class") == 2
    assert "--rank-by must be one of 'weight', 'contribution'" in capsys.readouterr().err
