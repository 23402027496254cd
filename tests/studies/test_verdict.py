"""What a study says of its signature and of each feature. All the data is synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpufs
from benchmarks.calibration import Design
from gpufs import QPFS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def draw(design, seed=0):
    X, y, groups, confounder = design.draw(np.random.default_rng(seed))
    return X[:, :40], y, groups, confounder


def test_a_lead_within_the_noise_is_inconclusive_and_only_a_slight_one_is_none():
    kinds = set()
    for seed in range(12):
        X, y, _, _ = draw(Design(signal=0.25 * (seed % 4), n_patients=36), seed)
        study = gpufs.study(X, y, scoring="roc_auc", n_features=5)
        verdict, auc = study.verdict, study.evaluation.scores.mean()
        kinds.add(verdict.kind)
        assert verdict.beats_chance == (verdict.kind == "better than chance")
        if not verdict.beats_chance:
            assert verdict.kind == ("inconclusive" if auc >= 0.55 else "no better than chance")
        if verdict.kind == "inconclusive":
            assert "The error may be anywhere from" in verdict.reason
            assert "samples would probably show it" in verdict.reason
    assert len(kinds) == 3


def test_a_batch_alone_earns_a_study_nothing(tmp_path):
    design = Design(confounder="batch", n_patients=80)
    studies = [
        gpufs.study(X, y, confounders=batch) for X, y, _, batch in map(draw, [design] * 6, range(6))
    ]
    assert np.mean([each.evaluation.scores.mean() for each in studies]) == pytest.approx(
        0.5, abs=0.07
    )
    assert sum(each.verdict.beats_chance for each in studies) <= 1
    assert "The error is adjusted: the samples are weighted" in str(studies[0])
    studies[0].save_report(tmp_path / "report.html")
    assert "The error is adjusted" in (tmp_path / "report.html").read_text("utf-8")

    X, y, _, batch = draw(replace(design, signal=2.0))
    verdict = gpufs.study(X, y, confounders=batch).verdict
    assert verdict.kind == "better than chance"
    assert verdict.added_value_p_value < 0.01


def test_features_that_only_repeat_a_kept_one_are_not_shown_to_add():
    X, y, _, age = draw(Design(confounder="age", n_patients=400))
    selector = QPFS(measure="signed_correlation", keep=[0])
    verdict = gpufs.study(np.column_stack([age, X]), y, selector=selector).verdict
    assert verdict.is_due_to_covariates
    assert "are not shown to add" in verdict.headline


def test_a_score_of_probabilities_goes_with_confounders():
    X, y, _, batch = draw(Design(signal=2.0, confounder="batch", n_patients=80))
    study = gpufs.study(X, y, confounders=batch, scoring="neg_log_loss")
    assert -np.log(2) < study.evaluation.scores.mean() < 0


def test_the_table_has_each_features_test_and_its_frequency_by_chance():
    X, y, _, _ = draw(Design(signal=1.5))
    table = gpufs.study(X, y, n_features=5).features
    tests = gpufs.feature_tests(X, y)
    columns = table.feature.to_numpy(int)
    assert_allclose(table.q_value, tests.q_values[columns])
    assert_allclose(table.shrunk_effect, np.abs(tests.effects[columns]))
    assert table.chance_frequency.between(0.05, 1).all()


def test_noise_is_selected_about_as_often_as_chance_says():
    tables = [gpufs.study(*draw(Design(), seed)[:2], n_features=5).features for seed in range(6)]
    frequency, chance = np.mean(
        [[t.frequency.max(), t.chance_frequency.max()] for t in tables], axis=0
    )
    assert frequency > 2 * 5 / 40  # twice what even chances would give
    assert chance == pytest.approx(frequency, abs=0.15)


def test_with_groups_features_are_tested_on_their_means_or_not_at_all():
    X, y, groups, _ = draw(Design(signal=1.0, n_patients=30, n_per_patient=3))
    table = gpufs.study(X, y, groups=groups, n_features=5).features
    tests = gpufs.feature_tests(X.reshape(30, 3, -1).mean(axis=1), y[::3])
    assert_allclose(table.p_value, tests.p_values[table.feature.to_numpy(int)])

    study = gpufs.study(X, y, groups=np.arange(90) % 15, n_features=5)
    assert study.features.p_value.isna().all()
    assert "Features have no p-values, since those need independent samples" in str(study)
