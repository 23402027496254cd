"""`gpufs.study` and `gpufs study`. Data is synthetic unless a test loads it."""

import json
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs import QPFS, CountTransformer, SignatureCV
from gpufs._utils.warnings import muted
from gpufs.cli import main
from gpufs.inputs import target_checks
from tests import problems
from tests.cli.pages import Page

X, Y = problems.study(0, 60, 40)
FRAME = pd.DataFrame(X).add_prefix("g")
LABELS = np.array(["<b>ill", "mild", "well"])[Y]
DOSE = X[:, 0] - X[:, 5] + np.random.default_rng(0).normal(size=60)
DAYS = np.random.default_rng(0).exponential(np.exp(-X[:, 0])).round(3)
CLINIC = {"y": LABELS, "dose": DOSE, "days": DAYS, "died": np.arange(60) % 4 > 0}
CLINIC |= {"cage": [f"c{row // 2}" for row in range(60)], "grade": [*"abcd"] * 15}
CV = StratifiedKFold(5, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def study():
    return gpufs.study(FRAME, LABELS)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("genes.csv", index_label="sample")
    pd.DataFrame(CLINIC).to_csv("clinic.csv", index_label="sample")


def test_its_signature_is_a_plain_fit_and_its_evaluation_is_nested(study):
    assert_array_equal(
        study.signature.predict_proba(FRAME), SignatureCV().fit(FRAME, LABELS).predict_proba(FRAME)
    )
    assert_allclose(study.evaluation.scores[0], cross_val_score(SignatureCV(), X, LABELS, cv=CV))
    assert study.verdict.beats_chance
    assert str(study.verdict).startswith("These features predict better than chance.")
    assert study.features.columns[0] == "feature"
    assert study.features.feature.tolist() == study.signature.features_.tolist()
    assert study.to_frame().equals(study.features)


def test_a_panel_costs_what_a_study_held_to_it_would(study):
    assert study.panels.n_features.tolist() == [5, 10, 20]
    for row in study.panels.itertuples():
        scores = cross_val_score(SignatureCV(n_features=row.n_features), X, LABELS, cv=CV)
        assert row.mean_error == pytest.approx(1 - scores.mean())
        assert row.cost == pytest.approx(study.evaluation.scores.mean() - scores.mean())


def test_every_back_end_gives_the_same_study(backend):
    found = gpufs.study(X[:36, :12], Y[:36], n_features=5, cv=2)
    with gpufs.use_backend("numpy"):
        expected = gpufs.study(X[:36, :12], Y[:36], n_features=5, cv=2)
    assert_allclose(found.evaluation.decisions, expected.evaluation.decisions, atol=1e-7)
    pd.testing.assert_frame_equal(found.features, expected.features)


def test_workers_and_sparse_input_give_the_same_study(study, capsys):
    for other in (
        gpufs.study(FRAME, LABELS, n_jobs=2, progress=True),
        gpufs.study(sparse.csr_array(X), LABELS),
    ):
        assert_allclose(other.evaluation.decisions, study.evaluation.decisions, atol=1e-8)
        assert_array_equal(other.features.frequency, study.features.frequency)
    assert "5/5" in capsys.readouterr().err


def test_noise_rarely_beats_chance():
    noises = np.random.default_rng(0).normal(size=(12, 40, 100))
    studies = [gpufs.study(noise, np.arange(40) % 2, n_features=10) for noise in noises]
    assert sum(each.verdict.beats_chance for each in studies) <= 1
    assert np.mean([each.evaluation.scores for each in studies]) == pytest.approx(0.5, abs=0.07)


def test_repeats_and_permutations_are_those_of_evaluate():
    options = {"n_repeats": 2, "n_permutations": 3, "random_state": 4}
    found = gpufs.study(X, Y, n_features=3, cv=3, **options).evaluation
    signature = SignatureCV(n_features=3, cv=3, random_state=4)
    cv = StratifiedKFold(3, shuffle=True, random_state=4)
    expected = gpufs.evaluate(signature, X, Y, cv=cv, **options)
    assert_allclose(found.scores, expected.scores)
    assert_allclose(found.permutation_scores, expected.permutation_scores)


def test_patients_stay_whole_so_that_recognising_them_earns_nothing():
    scores = []
    for seed in range(4):
        values, y, groups = problems.patients(seed)
        found = gpufs.study(values, y, groups=groups, n_features=20).evaluation
        assert not any(set(groups[a]) & set(groups[b]) for a, b in found.splits[0])
        scores.append(found.scores.mean())
    assert np.mean(scores) < 0.65


def test_a_splitter_serves_the_outer_folds():
    sites = np.arange(60) % 3
    found = gpufs.study(X, DOSE, cv=list(LeaveOneGroupOut().split(X, groups=sites)), n_features=3)
    assert [set(sites[test]) for _, test in found.evaluation.splits[0]] == [{0}, {1}, {2}]
    assert found.evaluation.scoring == "neg_root_mean_squared_error"


def test_a_score_of_probabilities_is_set_against_the_classes_shares():
    found = gpufs.study(X, Y == 0, scoring="neg_log_loss", n_features=5)
    assert found.summary["baseline_error"] == pytest.approx(special.entr([1 / 3, 2 / 3]).sum())
    assert found.verdict.beats_chance


def test_balanced_accuracy_weighs_the_classes_and_roc_auc_does_not():
    weights = [
        gpufs.study(X, Y == 0, scoring=name, n_features=2, cv=2).signature.class_weight
        for name in ("balanced_accuracy", "roc_auc")
    ]
    assert weights == ["balanced", None]


def test_counts_are_warned_of_until_they_are_transformed():
    wide, y = problems.study(0, 30, 120)
    counts = np.round(50 * 2 ** (wide / 2) * np.linspace(1, 3, 30)[:, None])
    with pytest.warns(UserWarning, match="look like counts.*A CountTransformer before"):
        found = gpufs.study(counts, y, n_features=3, cv=2)
    assert "look like counts" in found.warnings[0]
    assert "Warning: The values look like counts" in repr(found)
    selector = make_pipeline(CountTransformer(), SelectKBest())
    signature = gpufs.study(counts, y, selector=selector, n_features=3, cv=2).signature
    refitted = clone(signature).fit(counts, y)
    assert_allclose(signature.predict_proba(counts), refitted.predict_proba(counts))


def test_unbalanced_classes_and_repeated_patients_are_warned_of_by_keyword():
    frame = FRAME.assign(patient=1 + np.arange(60) // 3)
    with pytest.warns(UserWarning, match="patient|unbalanced"):
        found = gpufs.study(frame, np.arange(60) % 6 == 0, n_features=2, cv=2)
    text = " ".join(found.warnings)
    assert "scoring='roc_auc'" in text
    assert "Passing it as groups" in text
    assert "--" not in text


def test_y_is_validated_once(monkeypatch):
    calls = []
    as_vector = target_checks.as_vector
    monkeypatch.setattr(target_checks, "as_vector", lambda *a: calls.append(1) or as_vector(*a))
    gpufs.study(X, LABELS, n_features=3, cv=2)
    assert len(calls) == 1


def test_the_report_has_calibration_and_panels_and_keeps_text_as_text(study, tmp_path):
    study.save_report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert {"A calibration curve", "ROC curves"} < set(page.alts)
    assert [row[0] for row in page.tables[0][1:]] == ["5", "10", "20"]
    probabilities = special.softmax(study.evaluation.decisions[0], axis=1)
    assert f"probabilities, is {brier_score_loss(LABELS, probabilities):.3f}" in page.text
    for text in (study._repr_html_(), (tmp_path / "r.html").read_text("utf-8")):
        assert study.verdict.headline in text
        assert "<b>ill" not in text


def test_a_pickle_is_whole_and_pins_few_classes(study, tmp_path):
    stored = pickle.dumps(study)
    again = pickle.loads(stored)
    again.save_report(tmp_path / "again.html")
    study.save_report(tmp_path / "r.html")
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "r.html").read_bytes()
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word.removeprefix("gpufs.") for word in words if word.startswith("gpufs.")} == {
        *("studies.study", "studies.verdict", "signature.cv", "signature.rule"),
        *("estimators.qpfs", "evaluation.evaluate", "evaluation.error_curve"),
    }


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--target y", {}),
        ("--target y -k 4 --folds 3 --seed 2", {"n_features": 4, "cv": 3, "random_state": 2}),
        (
            "--target y -k 2,6 --class-weight balanced",
            {"n_features": [2, 6], "class_weight": "balanced"},
        ),
        ("--target dose -k 5 --groups cage", {"n_features": 5, "groups": "cage"}),
        ("--target y -k 5 --adjust-for dose", {"n_features": 5, "confounders": "dose"}),
        (
            "--target y -k 9 --method qpfs --keep grade",
            {"n_features": 9, "selector": QPFS(keep="grade")},
        ),
        ("--time days --event died -k 5", {"n_features": 5}),
    ],
)
def test_the_command_gives_the_same_study(files, flags, options):
    line = f"study genes.csv --labels clinic.csv {flags} --save s.json -o all.json --report r.html"
    assert main(line.split()) == 0
    dataset = gpufs.io.read("genes.csv", labels="clinic.csv", target=flags.split()[1])
    y = np.rec.fromarrays([CLINIC["died"], DAYS]) if "--time" in flags else None
    expected = gpufs.study(dataset, y, **options)
    expected.signature.save("expected.json")
    for key in ("features", "intercepts"):
        assert _read("s.json")[key] == _read("expected.json")[key]
    for key in ("nested_error", "verdict", "panels", "features"):
        assert _read("all.json")[key] == json.loads(json.dumps(expected.summary[key]))


def _read(name):
    with open(name, encoding="utf-8") as file:
        return json.load(file, parse_constant=pytest.fail)


def test_the_command_prints_the_features_and_predict_adds_probabilities(files, capsys, study):
    labels = ["genes.csv", "--labels", "clinic.csv", "--target", "y"]
    assert main(["study", *labels, "--save", "s.json"]) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith("feature,rank,weight,highest_in,effect_size,shrunk_effect,")
    assert repr(study).splitlines()[-1] in printed.err
    assert main(["predict", "s.json", *labels, "-o", "p.csv"]) == 0
    table = pd.read_csv("p.csv")[[f"probability_{name}" for name in study.signature.classes_]]
    assert_allclose(table, study.signature.predict_proba(FRAME), atol=1e-9)


@pytest.mark.parametrize("flag", ["--C 1", "--one-standard-error"])
def test_the_flags_that_only_sweep_has_are_explained(files, capsys, flag):
    assert main(f"study genes.csv --labels clinic.csv --target y {flag}".split()) == 2
    assert "is for gpufs sweep" in capsys.readouterr().err


def test_a_data_set_without_labels_or_without_the_variable_is_refused(files):
    with pytest.raises(ValueError, match="no labels"):
        gpufs.study(gpufs.io.read("genes.csv", features_in="columns"))
    with pytest.raises(ValueError, match=r"^groups names 'ward'.*'cage'"):
        gpufs.study(gpufs.io.read("genes.csv", labels="clinic.csv", target="y"), groups="ward")


def test_a_signature_of_one_lymphoma_cohort_ranks_the_next(data_folder):
    cohorts = []
    for name in ("chop", "rchop"):
        with np.load(data_folder / f"{name}.npz") as stored:
            cohorts += [stored["X"], np.rec.fromarrays([stored["event"] == 1, stored["time"]])]
    signature = SignatureCV().fit(*cohorts[:2])
    with muted():
        assert signature.score(*cohorts[2:]) > 0.63
        assert np.abs(signature.predict(cohorts[2])).max() < 5


def test_a_data_set_is_checked_as_a_frame_is_and_can_be_predicted(files):
    dataset = gpufs.io.read("genes.csv", labels="clinic.csv", target="y")
    with pytest.warns(UserWarning, match="y has rows of X in another order"):
        gpufs.study(dataset, pd.Series(dataset.y, dataset.sample_ids)[::-1], n_features=1, cv=2)
    with pytest.raises(ValueError, match="keep has the index 99"):
        gpufs.study(dataset, selector=QPFS(keep=[99]))
    signature = gpufs.study(dataset, selector=QPFS(keep="grade"), n_features=5, cv=2).signature
    frame = FRAME.assign(grade=CLINIC["grade"])
    assert_allclose(signature.predict_proba(dataset), signature.predict_proba(frame))


def test_a_kept_position_that_an_earlier_step_moves_is_warned_of_and_followed():
    selector = make_pipeline(VarianceThreshold(), QPFS(keep=[0]))
    with pytest.warns(UserWarning, match="position 0 in its keep is column 1 of X") as given:
        found = gpufs.study(FRAME.assign(g0=1.0), Y, selector=selector, n_features=3, cv=2)
    assert len(given) == 1
    assert found.features.query("kept").feature.tolist() == ["g1"]


def test_too_few_samples_for_a_nested_search_are_explained():
    with pytest.raises(ValueError, match="A nested search needs three"), pytest.warns(match="2 sa"):
        gpufs.study(X, np.arange(60) < 2, scoring="accuracy")
    with pytest.raises(ValueError, match="A nested search needs three samples or groups of each"):
        gpufs.study(X[:4], [0, 1, 0, 1], cv=2)
    y = np.where(np.arange(60) < 10, 2, np.arange(60) % 2)
    with pytest.warns(UserWarning, match="All of class 2 is in one fold"):
        gpufs.study(X, y, groups=np.arange(60) // 10, n_features=1)
