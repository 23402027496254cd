"""`gpufs sweep --save` and `gpufs predict`, on synthetic cohorts and on Golub's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import compute_sample_weight

import gpufs

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

SAVE = "sweep train.csv --folds 3 --save s.json"


def cohort(seed, n_classes=2, n_samples=60):
    y = np.arange(n_samples) % n_classes
    X = np.random.default_rng(seed).normal(8, 1, (n_samples, 20))
    X[:, :6] += 1.5 * (y[:, None] == np.arange(6) % n_classes)
    ids = pd.Index([f"s{seed}_{k}" for k in range(n_samples)], name="id")
    return pd.DataFrame(X, ids).add_prefix("g"), np.array([*"abc"])[y]


def features():
    return list(gpufs.load_signature("s.json").features_)


def svm():
    return make_pipeline(StandardScaler(), LinearSVC(tol=1e-10, max_iter=10**6))


@pytest.fixture
def saved(gpufs_):
    X, y = cohort(0)
    X.assign(y=y).to_csv("train.csv")
    assert gpufs_(f"{SAVE} --target y -k 4").status == 0
    return svm().fit(X[features()], y)


def test_any_layout_of_the_cohort_gives_the_svms_predictions(gpufs_, saved):
    X, y = cohort(1)
    own = X[features()]
    layouts = [X, X.T, X.sample(frac=1, axis=1, random_state=0), own, own.T, own[:1], own[:1].T]
    for frame in [*layouts, X.assign(y=y)]:
        frame.to_csv("new.csv")
        outcome = gpufs_("predict s.json new.csv")
        table = outcome.table.set_index("sample")
        assert list(table) == ["prediction", "score_b"]
        assert list(table.prediction) == list(saved.predict(own.loc[table.index]))
        assert_allclose(table.score_b, saved.decision_function(own.loc[table.index]), atol=1e-6)
        assert len(table) in (1, 60)
        assert "warning" not in outcome.err


def test_labels_give_metrics_with_intervals(figures, saved):
    X, y = cohort(1)
    X.assign(y=y).to_csv("new.csv")
    found = {each["name"]: each for each in figures("predict s.json new.csv --target y")["metrics"]}
    own = X[features()]
    assert found["accuracy"]["value"] == pytest.approx(saved.score(own, y))
    expected = balanced_accuracy_score(y, saved.predict(own))
    assert found["balanced accuracy"]["value"] == pytest.approx(expected)
    assert found["ROC AUC"]["value"] == pytest.approx(
        roc_auc_score(y, saved.decision_function(own))
    )
    assert all(each["low"] < each["value"] <= each["high"] for each in found.values())


def test_labels_of_other_classes_are_named_and_not_scored(figures, saved):
    X, y = cohort(1)
    X.assign(y=np.r_[["healthy"] * 10, y[10:]]).to_csv("new.csv")
    found = figures("predict s.json new.csv --target y")
    assert "10 of 60 samples are not scored, since their labels, 'healthy'" in found["warnings"][0]
    assert found["metrics"][0]["value"] == pytest.approx(saved.score(X[features()][10:], y[10:]))
    assert len(found["predictions"]) == 60


def test_what_would_mislead_is_said(gpufs_, saved):
    X, _ = cohort(1)
    lost = features()[:2]
    X.drop(columns=lost).T.to_csv("new.csv")
    outcome = gpufs_("predict s.json new.csv")
    assert (outcome.status, outcome.out) == (2, "")
    assert f"lacks 2 of the signature's 4 features: {lost[0]!r}, {lost[1]!r}" in outcome.err
    (2**X).to_csv("new.csv")
    assert "on another scale" in gpufs_("predict s.json new.csv").err
    assert "that the signature was fitted on" in gpufs_("predict s.json train.csv").err
    assert "no signature file" in gpufs_("predict train.csv new.csv").err
    assert "not for survival" in gpufs_("predict s.json new.csv --time g1 --event g2").err
    assert "will not be overwritten" in gpufs_("predict s.json new.csv -o s.json").err


def test_a_signature_of_noise_repeats_its_verdict(gpufs_, figures):
    """Noise may lead a little or not at all, so cohorts are drawn until both are seen."""
    reminders = {
        "no better than chance": "predicted no better than chance",
        "inconclusive": "study was inconclusive",
    }
    cohort(99)[0].to_csv("new.csv")
    kinds = set()
    for seed in range(50):
        X, y = cohort(seed)
        X.assign(y=np.sort(y)).to_csv("train.csv")
        kind = figures(f"{SAVE} --target y -k 4 --theta 0.5 --subsamples 2")["verdict"]["kind"]
        kinds.add(kind)
        said = gpufs_("predict s.json new.csv").err
        for its_kind, reminder in reminders.items():
            assert (reminder in said) == (kind == its_kind)
        if kinds >= set(reminders):
            return
    pytest.fail(f"The only verdicts were {kinds}.")


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("-k 6 --method mrmr", svm()),
        ("-k 6 --scoring balanced_accuracy", svm()),
        ("--method l1svm --C 0.3", gpufs.L1SVC(0.3, standardize=True)),
    ],
)
def test_three_classes_and_the_discriminants_own_rule(gpufs_, flags, model):
    (X, y), (new, _) = cohort(0, 3, 62), cohort(1, 3)
    X.assign(y=y).to_csv("train.csv")
    new.to_csv("new.csv")
    gpufs_(f"{SAVE} --target y {flags}")
    table = gpufs_("predict s.json new.csv").table
    columns = list(X) if "l1svm" in flags else features()
    weights = {"linearsvc__sample_weight": compute_sample_weight("balanced", y)}
    model.fit(X[columns], y, **(weights if "balanced" in flags else {}))
    expected = model.decision_function(new[columns])
    assert_allclose(table[["score_a", "score_b", "score_c"]], expected, atol=1e-6)


def test_a_measurement(gpufs_, figures):
    X, new = cohort(0)[0], cohort(1)[0]
    X.assign(y=X.g7 - X.g8).to_csv("train.csv")
    new.assign(y=new.g7 - new.g8).to_csv("new.csv")
    gpufs_(f"{SAVE} --target y -k 3 --method qpfs-signed")
    ridge = make_pipeline(StandardScaler(), Ridge()).fit(X[features()], X.g7 - X.g8)
    expected = ridge.predict(new[features()])
    found = figures("predict s.json new.csv --target y")
    assert_allclose([row["prediction"] for row in found["predictions"]], expected, atol=1e-8)
    assert found["metrics"][1]["value"] == pytest.approx(r2_score(new.g7 - new.g8, expected))


def test_survival_with_counts_and_kept_variables(gpufs_, figures):
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    def study(seed):
        rng = np.random.default_rng(seed)
        counts = (2 ** cohort(seed)[0]).round()
        logs = np.log2(1 + 1e6 * counts.div(counts.sum(axis=1), axis=0))
        stage = np.resize(["I", "II", "III"], 60)
        days = 5000 * rng.exponential(2 ** (15 - logs.g9))
        file = counts.assign(days=days, died=rng.random(60) < 0.7, stage=stage)
        X = logs.assign(**{f"stage={each}": 1.0 * (stage == each) for each in ("II", "III")})
        return file, X, Surv.from_arrays(file.died, file.days)

    (train, X, y), (new, X_new, y_new) = study(0), study(1)
    train.to_csv("train.csv")
    new.to_csv("new.csv")
    survival = "--time days --event died"
    assert gpufs_(f"{SAVE} {survival} -k 4 --keep stage --transform logcpm").status == 0
    assert features()[:2] == ["stage=II", "stage=III"]
    cox = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(1.0)).fit(X[features()], y)
    risks = gpufs_("predict s.json new.csv").table.prediction
    assert_allclose(risks, cox.predict(X_new[features()]), atol=1e-5)
    (concordance,) = figures(f"predict s.json new.csv {survival}")["metrics"]
    assert concordance["value"] == pytest.approx(cox.score(X_new[features()], y_new))

    new.replace({"III": "IV"}).to_csv("new.csv")
    assert "'stage' has 'IV', but the signature knows" in gpufs_("predict s.json new.csv").err


def test_a_signature_from_python_is_read_by_the_command(gpufs_):
    (X, y), (new, _) = cohort(0), cohort(1)
    new.to_csv("new.csv")
    signature = gpufs.Signature(gpufs.QPFS(3)).fit(X, y)
    signature.save("s.json")
    assert list(gpufs_("predict s.json new.csv").table.prediction) == list(signature.predict(new))


def test_golubs_signature_predicts_his_second_cohort(gpufs_, figures, data_folder):
    files = data_folder / "files"
    train = files / "data_set_ALL_AML_train.csv", "--labels", files / "actual.csv"
    assert gpufs_("sweep --save s.json", *train).status == 0
    test = files / "all_aml_test.gct"  # of its 35 samples, "ALL 19769 TA+ Norel" is in training too
    found = figures("predict s.json", test, "--labels", files / "all_aml_test.cls")
    assert found["metrics"][0]["value"] >= 0.85
    assert found["warnings"] == []

    genes = gpufs.io.read(test).to_frame().T
    for frame in (genes.sample(frac=1, random_state=0), genes.loc[features()]):
        frame.to_csv("new.tsv", sep="\t")
        assert figures("predict s.json new.tsv")["predictions"] == found["predictions"]


def write_without_names(kind, name, X, y):
    """Return the words of a command line that read the file with its labels."""
    frame = X.reset_index(drop=True)
    y = (y == "b").astype(int)
    if kind == "npz":
        np.savez(f"{name}.npz", X=frame.to_numpy(), y=y)
        return f"{name}.npz"
    if kind == "svm":
        dump_svmlight_file(frame.to_numpy(), y, f"{name}.svm", zero_based=False)
        return f"{name}.svm"
    place = 0 if kind == "labels first" else X.shape[1]
    frame.insert(place, "y", y)
    frame.to_csv(f"{name}.csv", header=False, index=False)
    return f"{name}.csv --header no --target {place + 1}"


NAMELESS = ["npz", "svm", "labels first", "labels last"]


@pytest.mark.parametrize("trained_on", NAMELESS)
def test_files_without_names_go_by_position(gpufs_, trained_on):
    (X, y), (new, y_new) = cohort(0), cohort(1)
    train = write_without_names(trained_on, "train", X, y)
    gpufs_(f"sweep {train} --method univariate -k 6 --folds 2 --save s.json")
    assert sorted(features()) == [0, 1, 2, 3, 4, 5]
    expected = svm().fit(X.iloc[:, :6], y).decision_function(new.iloc[:, :6])

    new.to_csv("bare.csv", header=False, index=False)
    for file in [
        *(write_without_names(kind, kind[-4:], new, y_new) for kind in NAMELESS),
        "bare.csv",
    ]:
        outcome = gpufs_(f"predict s.json {file}")
        assert_allclose(outcome.table.score_1, expected, atol=1e-6)
        assert "warning" not in outcome.err
    wider = write_without_names("npz", "wider", new.assign(more=1), y_new)
    assert "needs 20, but wider.npz has 21" in gpufs_(f"predict s.json {wider}").err


def test_a_kept_variable_follows_features_without_names(gpufs_):
    (X, y), (new, _) = cohort(0), cohort(1)
    for name, frame in (("train", X), ("new", new)):
        np.savez(f"{name}.npz", X=frame.to_numpy()[:, :10], age=frame.g15.to_numpy())
    pd.DataFrame({"y": y}).to_csv("y.csv", index=False)
    gpufs_("sweep train.npz --labels y.csv --keep age --method univariate -k 7 --save s.json")
    used = [0, 1, 2, 3, 4, 5, 15]
    expected = svm().fit(X.iloc[:, used], y).decision_function(new.iloc[:, used])
    assert_allclose(gpufs_("predict s.json new.npz").table.score_b, expected, atol=1e-6)


@pytest.mark.parametrize("ids", [range(1, 21), range(2, 42, 2)], ids=["probes", "Entrez"])
def test_numbers_that_are_names_stay_names(gpufs_, ids):
    (X, y), (new, y_new) = cohort(0), cohort(1)
    X.set_axis(ids, axis=1).T.to_csv("train.csv", index_label="ID_REF")
    pd.DataFrame({"y": y}, X.index).to_csv("y.csv")
    gpufs_(f"{SAVE} --labels y.csv --method univariate -k 6")
    assert set(features()) == set(map(str, ids[:6]))
    new.set_axis(ids, axis=1).T[9::-1].to_csv("new.csv", index_label="ID_REF")
    expected = svm().fit(X.iloc[:, :6], y).decision_function(new.iloc[:, :6])
    assert_allclose(gpufs_("predict s.json new.csv").table.score_b, expected, atol=1e-6)
    nameless = write_without_names("npz", "new", new.assign(more=1), y_new)
    assert "by name, but new.npz has none" in gpufs_(f"predict s.json {nameless}").err


@pytest.mark.parametrize(
    "labels", ["in a column", "in a row", "blank in a file", "absent from a file"]
)
def test_samples_without_a_label_are_predicted_and_not_scored(figures, saved, labels):
    X, y = cohort(1)
    partial = pd.Series(y, X.index, name="y")[10:]
    frame = X if "file" in labels else X.assign(y=partial)
    (frame.T if "row" in labels else frame).to_csv("new.csv")
    (partial.reindex(X.index) if "blank" in labels else partial).to_csv("y.csv")
    found = figures(
        f"predict s.json new.csv --target y {'--labels y.csv' if 'file' in labels else ''}"
    )
    own = X[features()]
    assert [row["prediction"] for row in found["predictions"]] == list(saved.predict(own))
    assert found["metrics"][0]["value"] == pytest.approx(saved.score(own[10:], y[10:]))


@pytest.mark.parametrize(
    ("columns", "flags"), [(["age"], ""), (["age", "site"], ""), (["age", "y"], "--target y")]
)
def test_a_label_file_gives_kept_variables_with_few_labels_or_none(gpufs_, figures, columns, flags):
    (X, y), (new, y_new) = cohort(0), cohort(1)
    X.rename(columns={"g19": "age"}).assign(y=y).to_csv("train.csv")
    gpufs_(f"{SAVE} --target y -k 4 --keep age")
    new = new.rename(columns={"g19": "age"})
    new.drop(columns="age").to_csv("new.csv")
    new.assign(site="u", y=pd.Series(y_new, new.index)[10:])[columns][::-1].to_csv("y.csv")
    found = figures(f"predict s.json new.csv --labels y.csv {flags}")
    model = svm().fit(X.rename(columns={"g19": "age"})[features()], y)
    scores = [row["score_b"] for row in found["predictions"]]
    assert_allclose(scores, model.decision_function(new[features()]), atol=1e-6)
    assert (bool(found["metrics"]), found["warnings"]) == (bool(flags), [])


def test_the_real_fault_of_a_file_is_told(gpufs_, saved):
    X, _ = cohort(1)
    X.assign(g9=["n.d.", *X.g9[1:]]).to_csv("new.csv")
    assert "line 2, column 11 ('g9') has 'n.d.'" in gpufs_("predict s.json new.csv").err
    X.add_prefix("probe_").to_csv("new.csv")
    said = gpufs_("predict s.json new.csv").err
    assert "With features in columns: there are 20, but none is one of the signature's" in said
    assert "20 samples" not in said


def test_a_score_that_is_not_defined_is_left_out_with_the_reason(gpufs_):
    X, _ = cohort(0)
    X.assign(y=X.g7 - X.g8, days=2**X.g9, died=1).to_csv("train.csv")
    cohort(1)[0].assign(y=1, days=5, died=0).to_csv("new.csv")
    gpufs_(f"{SAVE} --target y -k 3 --method univariate")
    said = gpufs_("predict s.json new.csv --target y").err
    assert "no R², since the labels do not vary" in said
    assert "R²:" not in said
    gpufs_(f"{SAVE} --time days --event died -k 3 --method univariate")
    said = gpufs_("predict s.json new.csv --time days --event died").err
    assert "no concordance, since no sample outlasts an event" in said
    said = gpufs_("predict s.json new.csv").err
    assert "--time and --event" in said
    assert "--target" not in said
