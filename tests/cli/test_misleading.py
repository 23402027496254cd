"""Studies whose plain analysis would mislead. All but the named ones are synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from tests.cli.pages import Page

SWEEP = "sweep a.csv --target y --subsamples 4"


def write(X, y, **columns):
    pd.DataFrame(X).add_prefix("g").assign(y=y, **columns).to_csv("a.csv", index=False)


def patients(seed=0):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(20), 4)
    return rng.normal(size=(20, 300))[patient] + 0.3 * rng.normal(size=(80, 300)), patient


@pytest.mark.parametrize(("name", "form"), [("patient_id", "P{}"), ("Subject", "{}")])
def test_repeated_patients_are_noticed_and_give_chance_with_groups(figures, name, form):
    X, patient = patients()
    write(X, patient % 2, **{name: [form.format(100 + each) for each in patient]})
    leaky = figures(f"{SWEEP} -k 50 --theta 0.5")
    assert leaky["nested_error"]["mean_error"] < 0.05
    assert f"--groups {name!r}" in leaky["warnings"][0]

    honest = figures(f"{SWEEP} -k 50 --theta 0.5 --groups {name}")
    model = make_pipeline(gpufs.QPFS(50, theta=0.5), StandardScaler(), LinearSVC(tol=1e-8))
    cv = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    expected = 1 - cross_val_score(model, X, patient % 2, groups=patient, cv=cv)
    assert_allclose(honest["nested_error"]["folds"], expected)
    assert expected.mean() > 0.3
    assert "no better than chance" in honest["verdict"]["headline"]
    assert (honest["warnings"], honest["data"]["groups"]) == ([], 20)


def test_a_batch_or_distinct_ids_are_no_patients(figures):
    X, patient = patients()
    write(X, patient % 2, batch_id=np.array([*"abc"])[patient % 3], patient_id=np.arange(80) + 100)
    assert figures(f"{SWEEP} -k 5 --theta 0.5")["warnings"] == []


def test_unbalanced_classes_are_noticed_and_roc_auc_finds_the_genes(figures):
    rng = np.random.default_rng(0)
    y = np.arange(200) < 16
    X = rng.normal(size=(200, 1000))
    X[y, :10] += 0.8
    write(X, np.where(y, "case", "control"))
    by_accuracy = figures(SWEEP)
    assert by_accuracy["baseline_error"] == pytest.approx(0.08)
    assert not by_accuracy["verdict"]["beats_chance"]
    assert "--scoring roc_auc" in by_accuracy["warnings"][0]

    by_auc = figures(f"{SWEEP} --scoring roc_auc")
    assert (by_auc["warnings"], by_auc["baseline_error"]) == ([], 0.5)
    assert sum(int(row["feature"][1:]) < 10 for row in by_auc["features"]) > 5


def test_raw_counts_are_noticed_and_logcpm_finds_the_genes(gpufs_):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    means = np.tile(rng.lognormal(4, 1, 1000), (60, 1))
    means[y == 1, :20] /= 2
    means[y == 1] *= 2
    counts = rng.poisson(means * rng.gamma(20, 1 / 20, means.shape))
    write(counts, y)

    def n_true(outcome):
        return sum(int(name[1:]) < 20 for name in outcome.table.feature)

    for flags in ("", "--transform log2"):
        raw = gpufs_(f"select a.csv --target y -k 20 {flags}")
        assert n_true(raw) == 0
        assert "--transform logcpm" in raw.err
    scaled = gpufs_("select a.csv --target y -k 20 --transform logcpm")
    logs = np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True))
    assert list(scaled.table.feature) == [f"g{j}" for j in gpufs.QPFS().fit(logs, y).order_[:20]]
    assert n_true(scaled) >= 14
    assert "warning" not in scaled.err

    write(logs, y)
    assert "as logarithms are" in gpufs_("select a.csv --target y --transform log2").err
    write(logs - 10, y)
    assert "Negative values" in gpufs_("select a.csv --target y --transform log2").err


def test_genotypes_and_floored_intensities_are_no_counts(gpufs_):
    rng = np.random.default_rng(0)
    share = np.linspace(0.1, 0.9, 30)[:, None]
    intensities = np.maximum(20, rng.lognormal(4, 1, (30, 200)) * share).round()
    for X in (rng.binomial(2, share, (30, 200)), intensities):
        write(X, np.arange(30) % 2)
        assert "--transform" not in gpufs_("select a.csv --target y --rank-by contribution").err


@pytest.mark.filterwarnings("default::UserWarning")
def test_a_real_study_without_signal_leads_with_that(gpufs_, data_folder, tmp_path):
    file = data_folder / "files" / "GSE51280_series_matrix.txt.gz"
    outcome = gpufs_("sweep --target clinicalbenefit --subsamples 4 --report r.html", file)
    text = Page(tmp_path / "r.html").text
    assert text.index("2 classes") < text.index("no better than chance") < text.index("QPFS chose")
    assert "no better than chance" in outcome.err


@pytest.mark.filterwarnings("default::UserWarning")
def test_repeats_give_the_mean_and_the_spread(figures, data_folder):
    files = data_folder / "files"
    study = files / "data_set_ALL_AML_train.csv", "--labels", files / "actual.csv"
    line = "sweep --subsamples 2 --theta 0.7 -k 2,10"
    once = figures(line, *study)["nested_error"]
    error = figures(f"{line} --repeats 4", *study)["nested_error"]
    by_repeat = np.reshape(error["folds"], (4, 5))
    assert (by_repeat[0].tolist(), once["spread"]) == (once["folds"], None)
    assert_allclose(error["repeats"], by_repeat.mean(axis=1))
    assert error["mean_error"] == pytest.approx(by_repeat.mean())
    assert error["spread"] == pytest.approx(by_repeat.mean(axis=1).std(ddof=1))
    assert error["spread"] > 0


@pytest.mark.parametrize(("shift", "beats_chance"), [(0, False), (2, True)])
def test_permutations_decide_the_verdict(figures, shift, beats_chance):
    y = np.arange(40) % 2
    X = np.random.default_rng(1).normal(size=(40, 50))
    X[:, :5] += shift * y[:, None]
    write(X, y)
    found = figures(f"{SWEEP} -k 2,5 --theta 0.7 --folds 3 --permutations 19")
    assert found["verdict"]["beats_chance"] == beats_chance == (found["p_value"] == 1 / 20)


@pytest.mark.parametrize(
    ("y", "flags", "message"),
    [
        ("abc", "--scoring roc_auc", "--scoring roc_auc does not suit this target. Use accuracy"),
        ("ab", "--scoring neg_log_loss", "--scoring neg_log_loss does not suit"),
        ([0, 1], "--scoring r2", "--scoring r2 does not suit"),
        (np.arange(30) / 7, "--scoring accuracy", "does not suit this target. Use neg_root"),
        ("ab", "--scoring concordance", "Only survival is scored by concordance"),
        ("ab", "--scoring auc", "--scoring must be"),
        ("ab", "--groups nobody", "--groups names 'nobody', which is no column"),
        ("ab", "--groups y", "'y' (--groups) has only 2 value(s)"),
    ],
)
def test_a_score_or_groups_that_cannot_work_are_refused(gpufs_, y, flags, message):
    write(np.random.default_rng(0).normal(size=(30, 10)), np.resize([*y], 30))
    outcome = gpufs_(f"{SWEEP} {flags}")
    assert outcome.status == 2
    assert message in outcome.err.splitlines()[-1]
