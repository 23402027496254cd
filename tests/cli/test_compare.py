"""`gpufs compare`, on synthetic studies."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from tests import problems
from tests.cli.pages import Page

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

X, Y = problems.study(0, 45, 30)
COMPARE = "compare a.csv --target y --folds 3"


@pytest.fixture(autouse=True)
def study(gpufs_):
    batch = np.array([*"uv"])[np.arange(45) // 23]
    pd.DataFrame(X).add_prefix("g").assign(y=Y, batch=batch).to_csv("a.csv", index=False)


def test_each_method_is_scored_on_the_same_folds(gpufs_):
    selectors = {
        "qpfs": gpufs.QPFS(4),
        "qpfs-signed": gpufs.QPFS(4, measure="signed_correlation"),
        "l1svm": gpufs.L1SVC(n_features_to_select=4, standardize=True),
        "mrmr": gpufs.MRMR(4),
        "jmi": gpufs.JMI(4),
        "cmim": gpufs.CMIM(4),
        "univariate": SelectKBest(k=4),
    }
    cv = StratifiedKFold(3, shuffle=True, random_state=2)
    model = StandardScaler(), LinearSVC(tol=1e-8, max_iter=10**6)
    expected = {
        name: cross_val_score(make_pipeline(selector, *model), X, Y, cv=cv).mean()
        for name, selector in selectors.items()
    }
    table = gpufs_(f"{COMPARE} -k 2,4 --seed 2").table
    found = table[table.n_features == 4].set_index("method").mean_score
    assert found.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        ("--methods jmi", "jmi univariate"),
        ("--methods univariate,mrmr --measure correlation", "univariate mrmr"),
        ("--adjust-for batch", "qpfs-signed univariate"),
        ("--keep batch --keep g3", "qpfs qpfs-signed mrmr jmi cmim univariate"),
        ("--target g1", "qpfs qpfs-signed mrmr jmi cmim univariate"),
    ],
)
def test_the_methods_are_those_that_suit_with_a_baseline(gpufs_, flags, methods):
    assert list(gpufs_(f"{COMPARE} -k 3 {flags}").table.method) == methods.split()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--methods jmi --measure correlation", "--measure applies only to --methods qpfs or mrmr"),
        ("--methods qpfs-signed,jmi --adjust-for batch", "--adjust-for applies only to --methods"),
        ("--methods qpfs --adjust-for batch", "--adjust-for needs --measure signed_correlation"),
        ("--methods l1svm --target g1", "l1svm needs classes"),
    ],
)
def test_a_method_that_cannot_answer_is_refused(gpufs_, flags, message):
    outcome = gpufs_(f"{COMPARE} {flags}")
    assert outcome.status == 2
    assert message in outcome.err


def test_the_page_says_what_is_within_the_noise(figures, tmp_path):
    found = figures(f"{COMPARE} --methods mrmr -k 2,8 --repeats 2 --report r.html")
    page = Page(tmp_path / "r.html")
    assert (found["n_folds"], found["baseline_score"]) == (6, pytest.approx(1 / 3))
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 2
    assert all(finding in page.text for finding in found["findings"])
    assert [row[-1] for row in page.tables[0][1:]] == [
        "yes" if row["within_noise"] else "no" for row in found["results"]
    ]
    assert "no better than chance" not in page.text


def test_the_best_on_noise_is_no_better_than_chance(figures):
    noise = np.random.default_rng(0).normal(size=X.shape)
    pd.DataFrame(noise).add_prefix("g").assign(y=Y).to_csv("a.csv", index=False)
    assert "no better than chance" in figures(f"{COMPARE} -k 2,8")["findings"][0]


def test_a_method_or_a_size_that_is_given_twice_has_one_row(gpufs_):
    table = gpufs_(f"{COMPARE} --methods qpfs,qpfs -k 5,5,40,50").table
    assert list(table.method) == ["qpfs", "univariate"] * 2
    assert list(table.n_features) == [5, 5, 30, 30]
