"""Noticing a shifted cohort, and adapting to it. Data is synthetic unless a test loads it."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import gpufs
from gpufs import QPFS, CountTransformer, Signature, SignatureCV
from gpufs._utils.warnings import recorded

SHIFTED = r"the cohort is shifted.*signature\.adapt\(X\)"


def cohort(seed, y):
    values = np.random.default_rng(seed).normal(size=(len(y), 120))
    values[:, :12] += 1.5 * (y[:, None] == np.arange(12) % 3)
    return pd.DataFrame(8 + values).add_prefix("g")


Y = np.arange(90) % 3
TRAIN, NEW = cohort(0, Y), cohort(1, Y)
RNG = np.random.default_rng(2)
ELSEWHERE = NEW * RNG.uniform(0.8, 1.2, 120) + 3 * RNG.normal(size=120)


@pytest.fixture(scope="module")
def signature():
    return SignatureCV(n_features=[12]).fit(TRAIN, Y)


def weights_of(signature, folder):
    signature.save(folder / "s.json")
    saved = json.loads((folder / "s.json").read_text())
    weights = pd.DataFrame({each["name"]: each["weights"] for each in saved["features"]})
    return weights, saved["intercepts"]


def test_a_shifted_cohort_is_warned_of_until_it_is_adapted_to(signature, tmp_path):
    with pytest.warns(UserWarning, match=SHIFTED):
        before = signature.score(ELSEWHERE, Y)
    adapted = signature.adapt(ELSEWHERE)
    weights, intercepts = weights_of(signature, tmp_path)
    expected = scale(ELSEWHERE[weights.columns]) @ weights.T.to_numpy() + intercepts
    assert_allclose(adapted.decision_function(ELSEWHERE), expected, atol=1e-10)
    assert before < 0.7 < 0.85 < adapted.score(ELSEWHERE, Y)

    adapted.save(tmp_path / "adapted.json")
    loaded = gpufs.load_signature(tmp_path / "adapted.json")
    assert_allclose(loaded.decision_function(ELSEWHERE[:1]), expected[:1], atol=1e-10)
    with pytest.warns(UserWarning, match=SHIFTED):
        loaded.predict(NEW)
    signature.predict(NEW)  # which is as it was


def test_another_mix_of_classes_or_few_samples_are_no_shift(signature):
    for seed in range(20):
        for n_samples in (1, 4, 40):
            signature.predict(cohort(10 + seed, np.full(n_samples, seed % 3)))


def test_absent_features_are_dropped_and_the_others_keep_their_weights(signature, tmp_path):
    absent = signature.features_[[0, 5, 6]]
    with pytest.raises(ValueError, match=r"lacks 3 of .*adapt.*only the columns that both have"):
        signature.predict(ELSEWHERE.drop(columns=absent))
    for lacking in (
        ELSEWHERE.drop(columns=absent),
        ELSEWHERE.assign(**dict.fromkeys(absent, np.nan)),
    ):
        with pytest.warns(UserWarning, match=f"3 of the signature's 12 .* absent.*'{absent[0]}'"):
            adapted = signature.adapt(lacking)
        expected = weights_of(signature, tmp_path)[0].drop(columns=absent)
        pd.testing.assert_frame_equal(weights_of(adapted, tmp_path)[0], expected)
    with pytest.raises(ValueError, match=r"lacks 7 of the signature's 12 .*over half"):
        signature.adapt(ELSEWHERE.drop(columns=signature.features_[:7]))


def test_a_small_cohort_is_warned_of_or_refused(signature):
    with pytest.warns(UserWarning, match="only 19 samples are noisy"):
        signature.adapt(NEW[:19])
    with pytest.raises(ValueError, match=r"at least 10 samples.*got 9"):
        signature.adapt(NEW[:9])


@pytest.mark.parametrize("shares", [{0: 0.8, 1: 0.1, 2: 0.1}, {"0": 0.8, 1.0: 0.1}])
def test_shares_mend_another_mix_of_classes(signature, shares):
    y = np.repeat([0, 1, 2], [240, 30, 30])
    uneven = cohort(3, y)
    adapted = signature.adapt(uneven, shares=shares)
    assert_allclose(adapted.predict_proba(uneven).mean(axis=0), [0.8, 0.1, 0.1], atol=1e-7)
    assert signature.adapt(uneven).score(uneven, y) < 0.7 < 0.9 < adapted.score(uneven, y)


def test_the_share_of_one_of_two_classes_is_enough():
    adapted = SignatureCV(n_features=5).fit(TRAIN, Y == 0).adapt(NEW, shares={True: 0.05})
    assert adapted.predict_proba(NEW)[:, 1].mean() == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({0: 0.5}, "must sum to 1"),
        ({0: 0.5, 1: 0.4, 2: 0.3}, "must sum to 1"),
        ({0: 0.7, 1: 0.4}, "must sum to 1"),
        ({0: 10, 1: 20}, "above 0 and below 1"),
        ({"ill": 0.5}, "'ill', which is none of the classes"),
        ([0.2, 0.3, 0.5], "a dict from class to share"),
    ],
)
def test_bad_shares_are_explained(signature, shares, message):
    with pytest.raises(ValueError, match=message):
        signature.adapt(NEW, shares=shares)


def test_shares_may_be_a_series_but_name_no_class_twice(signature):
    shares = pd.Series([0, 0, 1, 2]).value_counts(normalize=True)
    found = signature.adapt(NEW, shares=shares).predict_proba(NEW).mean(axis=0)
    assert_allclose(found, [0.5, 0.25, 0.25], atol=1e-6)
    with pytest.raises(ValueError, match="names the class '0' twice"):
        signature.adapt(NEW, shares={0: 0.1, "0": 0.5, 1: 0.2})


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "make", [Signature, lambda selector: SignatureCV(selector, n_features=[3])]
)
def test_a_kept_variable_is_not_adapted(make, has_names, tmp_path):
    age = np.random.default_rng(3).normal(50, 8, 90)
    train, older = TRAIN.assign(age=age), NEW.assign(age=age + 12)
    if not has_names:
        train, older = train.to_numpy(), older.to_numpy()
    make(QPFS(3, keep=[120])).fit(train, age > 50).save(tmp_path / "s.json")
    with pytest.warns(UserWarning, match="Kept features are not adapted"):
        gpufs.load_signature(tmp_path / "s.json").adapt(older).save(tmp_path / "s.json")
    kept, gene, *_ = json.loads((tmp_path / "s.json").read_text())["features"]
    assert (kept["mean"], kept["scale"]) == pytest.approx((age.mean(), age.std()))
    assert gene["mean"] == pytest.approx(NEW["g" + gene["name"].removeprefix("g")].mean())


def test_a_saved_signature_and_its_page_say_how_it_was_adapted(signature, tmp_path):
    panel = NEW.drop(columns=signature.features_[:3])
    with pytest.warns(UserWarning, match="absent"):
        adapted = signature.adapt(panel, shares={0: 0.5, 1: 0.3})
    adapted.adapt(panel).save(tmp_path / "s.json")  # which forgets nothing
    loaded = gpufs.load_signature(tmp_path / "s.json")
    gpufs.validate(loaded, panel, Y).save_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "0 50%, 1 30%, 2 20%" in page
    assert "left out 3 of its original 12 features" in page
    assert "without their labels" not in page


def test_shares_need_probabilities():
    with pytest.raises(ValueError, match="shares needs a signature that gives the probabilities"):
        Signature(QPFS(3)).fit(TRAIN, Y).adapt(NEW, shares={0: 0.5, 1: 0.2})


def test_counts_and_bare_arrays_are_adapted_after_their_transform():
    fitted = Signature(make_pipeline(CountTransformer(), QPFS(6))).fit(2 ** TRAIN.to_numpy(), Y)
    logs = [CountTransformer().transform(2 ** each.to_numpy()) for each in (TRAIN, ELSEWHERE)]
    expected = Signature(QPFS(6)).fit(logs[0], Y).adapt(logs[1]).predict(logs[1])
    counts = 2 ** ELSEWHERE.to_numpy()
    assert_array_equal(fitted.adapt(counts).predict(counts), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["colon", "srbct", "golub", "gcm_desouto_1363", "crc", "vdx"])
def test_random_halves_of_a_real_study_are_not_called_shifted(load, name):
    X, y = load(name)
    n_warned = 0
    for seed in range(15):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        fitted = Signature(QPFS(10, measure="signed_correlation", target="classes"))
        fitted.fit(X[halves[0]], y[halves[0]])
        with recorded() as given:
            fitted.predict(X[halves[1]])
        n_warned += any("shifted" in str(each) for each in given)
    assert n_warned <= 1
