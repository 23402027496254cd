"""Applying a signature to a new cohort. Any warning that a test does not expect fails it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs import L1SVC, MRMR, QPFS, CountTransformer, Signature
from tests import problems

X, Y = problems.study(0, 120, 24)
LOGS = pd.DataFrame(8 + X / 2).add_prefix("gene")
RAW = 2**LOGS
OTHER_SCALE = "on another scale than the signature was fitted on"


@pytest.fixture(scope="module")
def signature():
    return Signature(MRMR(6)).fit(LOGS[:80], Y[:80])


def as_anndata(frame):
    return pytest.importorskip("anndata").AnnData(frame.rename(index=str))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.iloc[:, ::-1],
        lambda frame: frame.assign(id="p", seen=pd.Timestamp(0), other=np.inf),
        lambda frame: as_anndata(frame.iloc[:, ::-1]),
        lambda frame: pytest.importorskip("polars").from_pandas(frame.iloc[:, ::-1]),
    ],
    ids=["reversed", "other columns", "AnnData", "polars"],
)
def test_features_are_found_by_name(signature, change):
    expected = signature.decision_function(LOGS[80:])
    assert_allclose(signature.decision_function(change(LOGS[80:])), expected, atol=1e-14)


@pytest.mark.parametrize("n_missing", [2, 6])
def test_missing_features_are_listed(signature, n_missing):
    missing = signature.features_[:n_missing]
    listed = ", ".join(f"'{name}'" for name in missing)
    with pytest.raises(ValueError, match=f"lacks {n_missing} of the signature's 6 .*: {listed}"):
        signature.predict(LOGS.drop(columns=missing))


def test_columns_without_names_or_with_the_same_one_are_refused(signature):
    with pytest.raises(ValueError, match="by name, but the columns of X have none"):
        signature.predict(LOGS.to_numpy())
    name = signature.features_[0]
    with pytest.raises(ValueError, match=f"Several columns have the name .*'{name}'"):
        signature.predict(pd.concat([LOGS, LOGS[[name]]], axis=1))


def test_a_name_that_a_reader_numbered_is_warned_of(signature):
    name = signature.features_[0]
    with pytest.warns(UserWarning, match=f"share the name of '{name}'"):
        signature.predict(LOGS.assign(**{f"{name} (2)": 0}))


def test_without_names_it_goes_by_position():
    signature = Signature(MRMR(3)).fit(LOGS.to_numpy(), Y)
    with pytest.warns(UserWarning, match="takes X's columns by position"):
        assert_array_equal(signature.predict(LOGS), signature.predict(LOGS.to_numpy()))
    with pytest.raises(ValueError, match="X has 23 features, but Signature is expecting 24"):
        signature.predict(X[:, 1:])


def test_a_feature_or_a_sample_without_any_value_is_warned_of(signature):
    name = signature.features_[1]
    with pytest.warns(UserWarning, match=f"No sample has a value for '{name}'"):
        signature.predict(LOGS.assign(**{name: np.nan}))
    with pytest.warns(UserWarning, match=r"1 sample\(s\) have no value .* first in row 3"):
        signature.predict(LOGS.drop(3).reindex(LOGS.index))


def test_counts_per_million_need_all_the_genes_and_counts():
    signature = Signature(make_pipeline(CountTransformer(), MRMR(3))).fit(RAW, Y)
    with pytest.raises(ValueError, match=r"had 24 and these data have 3\. Give the counts of all"):
        signature.predict(RAW[signature.features_])
    with pytest.warns(match="is shifted"), pytest.warns(match="totals may not be comparable"):
        signature.predict(RAW.drop(columns=RAW.columns.difference(signature.features_)[:3]))
    with pytest.raises(ValueError, match=f"Negative values.*'{signature.features_[0]}'"):
        signature.predict(-RAW)


@pytest.mark.parametrize(
    ("trained_on", "given"),
    [
        (LOGS, RAW),
        (RAW, LOGS),
        (RAW, RAW * 1000),
        (RAW, RAW / 1000),
        (LOGS, LOGS * np.log10(2)),
        (LOGS, LOGS - 8),
        (LOGS - 8, (LOGS - 8) * 8),
        (LOGS - 8, (LOGS - 8) / 100),
    ],
    ids=["raw", "logs", "larger", "smaller", "base 10", "centred", "wider", "narrower"],
)
def test_another_scale_is_warned_of(trained_on, given):
    signature = Signature(MRMR(6)).fit(trained_on[:80], Y[:80])
    with pytest.warns(UserWarning, match=OTHER_SCALE):
        signature.predict(given[80:])


def test_one_class_alone_is_not_another_scale_however_far_apart_the_classes_are():
    y = np.arange(120) % 2
    apart = LOGS + 100 * y[:, None]
    signature = Signature(MRMR(6)).fit(apart[:80], y[:80])
    assert signature.predict(apart[80::2]).tolist() == [0] * 20


@pytest.fixture(scope="module")
def golub(data_folder):
    """One of the 35 test samples, "ALL 19769 TA+ Norel", is a training sample too."""
    files = data_folder / "files"
    train = gpufs.io.read(files / "data_set_ALL_AML_train.csv", labels=files / "actual.csv")
    test = gpufs.io.read(files / "all_aml_test.gct", labels=files / "all_aml_test.cls")
    return train.to_frame(), train.y, test.to_frame(), test.y


@pytest.mark.parametrize(
    "selector",
    [QPFS(20), QPFS(20, measure="signed_correlation"), MRMR(20), L1SVC(standardize=True)],
    ids=repr,
)
def test_golubs_training_set_predicts_his_test_set(golub, selector):
    X_train, y_train, X_test, y_test = golub
    signature = Signature(selector).fit(X_train, y_train)
    predicted = signature.predict(X_test)
    assert np.mean(predicted == y_test) >= 0.85

    decisions = signature.decision_function(X_test)
    own = X_test[signature.features_]
    assert_array_equal(signature.decision_function(own), decisions)
    shuffled = X_test.sample(frac=1, axis=1, random_state=0)
    assert_array_equal(signature.decision_function(shuffled), decisions)
    for rows in [y_test == "ALL", y_test == "AML", *np.eye(len(own), dtype=bool)]:
        assert_array_equal(signature.predict(own[rows]), predicted[rows])
    for other in (np.log2(own.clip(lower=1)), own * 100, own / 100):
        with pytest.warns(UserWarning, match=OTHER_SCALE):
            signature.predict(other)


def test_one_sex_alone_is_not_another_scale(load):
    X, y = load("pickrell")
    selector = make_pipeline(CountTransformer(), QPFS(1, measure="signed_correlation"))
    signature = Signature(selector).fit(X[::2], y[::2])
    for sex in np.unique(y):
        assert np.mean(signature.predict(X[1::2][y[1::2] == sex]) == sex) > 0.9


def test_columns_that_count_from_one_are_not_taken_for_positions():
    signature = Signature(MRMR(3)).fit(LOGS.to_numpy(), Y)
    expected = signature.decision_function(LOGS.to_numpy())
    numbered = pd.DataFrame(LOGS.to_numpy())
    assert_array_equal(signature.decision_function(numbered[signature.features_]), expected)
    with pytest.warns(UserWarning, match="by position"):
        found = signature.decision_function(numbered.rename(columns=lambda j: str(j + 1)))
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("factor", "rows"), [(1000, slice(80, 120)), (1000, slice(80, 81)), (0.001, slice(80, 120))]
)
def test_a_few_features_on_another_scale_are_named(factor, rows):
    signature = Signature(MRMR(10)).fit(RAW[:80], Y[:80])
    one, other = signature.features_[[2, 7]]
    cohort = RAW.assign(**{one: factor * RAW[one], other: factor * RAW[other]})
    with pytest.warns(UserWarning, match=f"{OTHER_SCALE}: those of '{one}', '{other}' are far"):
        signature.predict(cohort[rows])


def test_one_sample_on_another_scale_is_named(signature):
    cohort = LOGS[80:].copy()
    cohort.iloc[3] -= 8
    with pytest.warns(UserWarning, match=r"those of 1 sample\(s\) lie far off, first in row 3"):
        signature.predict(cohort)


def test_a_feature_that_nearly_all_samples_lack_is_warned_of(signature):
    name = signature.features_[1]
    with pytest.warns(UserWarning, match=f"Few samples have a value for '{name}'"):
        signature.predict(LOGS.assign(**{name: LOGS[name][:3]}))


@pytest.mark.parametrize("method", ["logcpm", "log2"])
def test_a_sample_of_zeros_is_warned_of(method):
    signature = Signature(make_pipeline(CountTransformer(method), MRMR(6))).fit(RAW, Y)
    with pytest.warns(UserWarning, match=r"1 sample\(s\) have only zeros, first in row 3"):
        signature.predict(RAW.drop(3).reindex(RAW.index, fill_value=0))


@pytest.mark.filterwarnings(f"ignore:The values are {OTHER_SCALE}")
def test_logarithms_and_totals_are_not_taken_for_counts(tmp_path):
    counts = RAW.round().assign(globin=5000)
    Signature(make_pipeline(CountTransformer(), MRMR(3))).fit(counts, Y).save(tmp_path / "s.json")
    signature = gpufs.load_signature(tmp_path / "s.json")
    assert np.mean(signature.predict(counts) == Y) > 0.5
    with pytest.warns(UserWarning, match="as logarithms are, but the signature applies logcpm"):
        signature.predict(np.log2(1 + counts))
    with pytest.warns(UserWarning, match="50% of all the counts are in .*'total_reads'"):
        signature.predict(counts.assign(total_reads=counts.sum(axis=1)))
