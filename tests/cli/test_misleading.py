"""Studies whose plain analysis would mislead. All but the named ones are synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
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
def test_repeated_patients_are_noticed_and_do_not_beat_chance_with_groups(figures, name, form):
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
    assert not honest["verdict"]["beats_chance"]  # noise that leads a little is "inconclusive"
    assert (honest["warnings"], honest["data"]["groups"]) == ([], 20)


def test_a_batch_or_distinct_ids_are_no_patients(figures):
    X, patient = patients()
    write(X, patient % 2, batch_id=np.array([*"abc"])[patient % 3], patient_id=np.arange(80) + 100)
    assert figures(f"{SWEEP} -k 5 --theta 0.5")["warnings"] == []


def test_unbalanced_classes_are_noticed_and_the_advice_gives_a_search_by_roc_auc(figures):
    y = np.where(np.arange(200) < 16, "case", "control")
    X = np.random.default_rng(0).normal(size=(200, 100))
    X[y == "case", :10] += 0.8
    write(X, y)
    line = f"{SWEEP} -k 1,5,20 --theta 0.9"
    by_accuracy = figures(line)
    assert by_accuracy["baseline_error"] == pytest.approx(0.08)
    assert "--scoring roc_auc" in by_accuracy["warnings"][0]

    by_auc = figures(f"{line} --scoring roc_auc")
    assert (by_auc["warnings"], by_auc["baseline_error"]) == ([], 0.5)
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    search = gpufs.QPFSCV(cv, thetas=[0.9], n_features=[1, 5, 20], scoring="roc_auc")
    expected = {f"g{j}" for j in search.fit(X, y).get_support(indices=True)}
    assert {row["feature"] for row in by_auc["features"]} == expected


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
        ("abc", "--scoring roc_auc", "--scoring roc_auc is for two classes, but there are 3"),
        ("ab", "--scoring neg_log_loss", "--scoring neg_log_loss needs probabilities"),
        ([0, 1], "--scoring r2", "--scoring r2 is for measurements"),
        ("ab", "--scoring average_precision", "needs a class labelled 1"),
        ("ab", "--scoring f1_samples", "is for samples with several labels. Use f1_macro"),
        (np.arange(30) / 7, "--scoring neg_mean_gamma_deviance", "is for positive values"),
        (
            np.arange(30) / 7,
            "--scoring accuracy",
            "is for classes, but the target is a measurement",
        ),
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


QUICK = "sweep a.csv --target y --method univariate -k 5"


def noise(n_samples, seed=0):
    return np.random.default_rng(seed).normal(size=(n_samples, 30))


def test_chance_is_random_guessing_where_that_beats_a_constant(gpufs_, figures):
    # Guessing each of four classes as often as it occurs has an F1 of 1/4, and a constant 1/10.
    write(noise(200), np.array([*"abcd"])[np.arange(200) % 4])
    found = figures("compare a.csv --target y --methods univariate -k 5 --scoring f1_macro")
    assert found["baseline_score"] == pytest.approx(1 / 4, abs=0.02)
    assert found["results"][0]["mean_score"] > 0.2
    assert "no better than chance" in found["findings"][0]
    assert "no better than chance" in gpufs_(f"{QUICK} --scoring f1_macro --folds 3").err


@pytest.mark.parametrize(
    ("y", "scoring", "expected"),
    [
        (np.arange(40) // 30, "recall", 1.0),  # by always answering the rarer class
        (
            np.arange(41) ** 4 / 7,
            "neg_mean_absolute_error",
            -np.abs(np.arange(41) ** 4 - 20**4).mean() / 7,
        ),
    ],
)
def test_the_constant_answer_is_the_best_one_for_the_score(figures, y, scoring, expected):
    write(noise(len(y)), y)
    line = f"compare a.csv --target y --methods univariate -k 5 --folds 2 --scoring {scoring}"
    assert figures(line)["baseline_score"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "form", "flags"),
    [
        ("mouse", "{}", ""),
        ("individual", "{}", "--transform log2"),
        ("patient_barcode", "P{}", ""),
        ("bcr_patient_barcode", "P{}", ""),
        ("USUBJID", "P{}", ""),
        ("patient_id", "P{}", "--groups sample"),
    ],
)
def test_patients_are_noticed_under_other_names(gpufs_, name, form, flags):
    ids = {name: [form.format(k // 2) for k in range(60)], "sample": [f"s{k}" for k in range(60)]}
    write(np.abs(noise(60)), np.arange(60) // 30, **ids)
    assert f"--groups {name!r}" in gpufs_(f"{QUICK} {flags}").err
    assert "warning: " + repr(name) not in gpufs_(f"{QUICK} --groups {name}").err


def test_a_row_of_patients_is_noticed_but_not_their_age(gpufs_):
    frame = pd.DataFrame(noise(40)).add_prefix("g").assign(y=np.arange(40) // 20)
    frame = frame.assign(age_of_patient=30 + np.arange(40) // 4, patient_id=np.arange(40) // 2)
    frame.rename(index="s{}".format).T.to_csv("a.csv")
    assert "--groups 'patient_id'" in gpufs_(QUICK).err
    assert "'patient_id' is read as a feature" in gpufs_("select a.csv --target y").err
    assert "warning" not in gpufs_(f"{QUICK} --groups patient_id").err


@pytest.mark.parametrize(
    ("n_cases", "flags", "n_folds"),
    [(5, "", 5), (6, "", 5), (8, "--groups pair", 4), (3, "--folds 3", 3), (3, "", 3)],
)
@pytest.mark.filterwarnings("default::UserWarning")
def test_roc_auc_is_defined_on_every_fold_of_a_few_cases(figures, n_cases, flags, n_folds):
    y = np.arange(60) < n_cases
    write(noise(60) + 5 * y[:, None], y, pair=np.arange(60) // 2)
    found = figures(f"{QUICK} --subsamples 2 --scoring roc_auc {flags}")
    assert found["nested_error"]["folds"] == [0] * n_folds
    is_fewer = n_folds < 5 and "--folds" not in flags
    assert is_fewer == any(f"{n_folds} folds in place of 5" in each for each in found["warnings"])


def test_two_cases_are_too_few_for_a_nested_roc_auc(gpufs_):
    write(noise(30), np.arange(30) < 2)
    assert "Each class needs three" in gpufs_(f"{QUICK} --scoring roc_auc --folds 2").err


@pytest.mark.parametrize("flag", ["--keep", "--adjust-for"])
@pytest.mark.parametrize("shift", [0, 3])
def test_the_features_get_no_credit_for_a_variable(figures, tmp_path, flag, shift):
    rng = np.random.default_rng(1)
    y = np.arange(100) % 2
    age = 1.5 * y + rng.normal(size=100)
    X = noise(100) + (3 * age[:, None] if flag == "--adjust-for" else 0)
    X[:, :3] += shift * y[:, None]
    write(X, y, age=age)
    found = figures(f"{QUICK} --subsamples 2 {flag} age")
    model = make_pipeline(StandardScaler(), LinearSVC(tol=1e-8))
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    verdict = found["verdict"]
    alone = cross_val_score(model, age[:, None], y, cv=cv).mean()
    assert verdict["covariates_error"] == pytest.approx(1 - alone)
    assert verdict["is_due_to_covariates"] == (shift == 0) == ("'age'" in verdict["headline"])
    kept = [row["feature"] for row in found["features"] if row["kept"]]
    assert kept == (["age"] if flag == "--keep" else [])

    findings = figures(f"compare a.csv --target y --methods univariate -k 5 {flag} age")["findings"]
    assert ("'age'" in findings[0]) == (shift == 0)
    assert f"'age' alone is {alone:.3g}" in findings[-1]


def test_the_page_marks_kept_features_and_doubts_the_others(gpufs_, tmp_path):
    y = np.arange(40) % 2
    write(noise(40), y, age=8 * y + noise(40, 1)[:, 0])
    gpufs_(f"{QUICK} --keep age --subsamples 2 --report r.html")
    page = Page(tmp_path / "r.html")
    assert [row[1] for row in page.tables[0] if "kept" in row[1]] == ["age (kept)"]
    assert "are not shown to add to 'age'" in page.text
    assert "Do not report these as markers" in page.text


def test_too_few_permutations_give_their_p_value_and_the_number_needed(gpufs_):
    y = np.arange(30) % 2
    write(noise(30) + 3 * y[:, None], y)
    said = gpufs_(f"{QUICK} --folds 2 --permutations 3").err
    assert "p = 0.25 from 3 permutations of the labels, but 19 are needed" in said
