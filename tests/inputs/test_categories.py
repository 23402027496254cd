"""A frame's categorical columns: their values are their levels, wherever X goes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import gpufs
from tests import naive

WORDS = np.array(["lung", "gut", "skin", "bone", "eye", "ear", "liver", "blood", "brain", "hair"])
SITE = 3  # the position of the categorical column

forms = pytest.mark.parametrize("form", ["integers", "words"])


def study(form, n_features=8):
    """Synthetic noise and ten sites. The class follows the site's parity, which bins would hide."""
    rng = np.random.default_rng(0)
    site = rng.integers(10, size=200)
    y = (site + (rng.random(200) < 0.1)) % 2
    X = pd.DataFrame(rng.normal(size=(200, n_features))).add_prefix("gene")
    X["gene0"] += y
    X.insert(SITE, "site", pd.Categorical(site if form == "integers" else WORDS[site]))
    return X, y, site


def levels(X, site, **binning):
    return np.insert(naive.discretize(X.drop(columns="site"), **binning), SITE, site, axis=1)


@forms
@pytest.mark.parametrize("binning", [{}, {"binning": "quantile", "n_bins": 12}], ids=str)
def test_the_values_of_a_categorical_column_are_its_levels(backend, form, binning):
    X, y, site = study(form)
    D = levels(X, site, **binning)
    assert_allclose(gpufs.mutual_info(X, y, **binning), naive.information(D, y), atol=1e-10)
    assert_allclose(gpufs.mutual_info_matrix(X, **binning), naive.information_matrix(D), atol=1e-6)


def test_a_categorical_column_is_found_in_any_block(backend, monkeypatch):
    X, y, site = study("words", n_features=60)
    expected = naive.information(levels(X, site), y)
    monkeypatch.setattr(gpufs.backends.current(), "TILE_BYTES", 1000)
    monkeypatch.setattr(gpufs.backends.current(), "BATCH_BYTES", 1000)
    assert_allclose(gpufs.mutual_info(X.iloc[:, ::-1], y), expected[::-1])


@pytest.mark.parametrize("kind", ["polars categorical", "polars enum", "arrow", "ordered"])
def test_other_kinds_of_categorical_column(kind):
    X, y, site = study("words")
    if kind == "arrow":
        X = pytest.importorskip("pyarrow").Table.from_pandas(X)
    elif kind == "ordered":
        X["site"] = pd.cut(site, np.arange(-1, 10))
    else:
        polars = pytest.importorskip("polars")
        dtype = polars.Enum(WORDS.tolist()) if kind == "polars enum" else polars.Categorical
        X = polars.DataFrame({name: X[name].tolist() for name in X}).cast({"site": dtype})
    selector = gpufs.QPFS(1, theta=0.9).fit(X, y)
    assert selector.relevance_[SITE] == pytest.approx(mutual_info_score(site, y))
    assert selector.get_feature_names_out().tolist() == ["site"]
    assert len(set(selector.transform(X)[:, 0])) == 10
    if kind.startswith("polars"):
        assert selector.set_output(transform="polars").transform(X).equals(X[["site"]])


@forms
def test_a_gap_joins_the_commonest_category_and_an_unused_one_is_no_level(form):
    a, b, unused = (3, 7, 5) if form == "integers" else "abc"
    column = pd.Categorical([a, b, b, None], categories=[a, unused, b])
    assert gpufs.discretize(pd.DataFrame({"x": column}))[:, 0].tolist() == [0, 1, 1, 1]


@forms
@pytest.mark.parametrize("selector", [gpufs.QPFS(2, theta=0.9), gpufs.MRMR(2)], ids=repr)
def test_transform_passes_on_the_categories_themselves(form, selector):
    X, y, _ = study(form)
    X["flag"] = np.arange(200) < 100  # beside which scikit-learn would convert words to numbers
    expected = X[["gene0", "site"]]
    assert selector.fit(X, y).transform(X).tolist() == expected.to_numpy().tolist()
    as_frame = clone(selector).set_output(transform="pandas").fit_transform(X, y)
    pd.testing.assert_frame_equal(as_frame, expected)


@forms
def test_every_fold_keeps_the_levels(backend, form):
    X, y, site = study(form)
    path = gpufs.qpfs_path(X, y, 1.0, cv=3, n_jobs=1)
    assert (path.order[:, 0, 0] == SITE).all()
    expected = [-mutual_info_score(site[train], y[train]) for train, _ in path.splits]
    assert_allclose(path.objective[:, 0], expected)


@forms
@pytest.mark.parametrize("refitted", ["no", "in each fold", "after another step"])
def test_evaluation_keeps_the_levels(form, refitted):
    X, y, _ = study(form)
    selector = gpufs.QPFS(1, theta=0.9)
    if refitted == "in each fold":
        selector = gpufs.StabilitySelection(selector, n_subsamples=2, n_features_to_select=1)
    if refitted == "after another step":
        selector = make_pipeline(FunctionTransformer(), selector)
    assert gpufs.StabilitySelection(selector, n_subsamples=3).fit(X, y).frequencies_[SITE] == 1

    tree, cv = DecisionTreeClassifier(random_state=0), StratifiedKFold(3)
    curve = gpufs.error_curve(selector, X, y, n_features=[1], cv=cv, estimator=tree)
    expected = cross_val_score(make_pipeline(OrdinalEncoder(), tree), X[["site"]], y, cv=cv)
    assert_allclose(1 - curve.errors[:, 0], expected)


def test_the_default_scoring_model_warns_that_it_reads_codes():
    X, y, _ = study("words")
    with pytest.warns(UserWarning, match=r"column 3 \('site'\) by its codes.*estimator"):
        search = gpufs.QPFSCV(3, thetas=[0.9], n_features=[2]).fit(X, y)
    assert search.order_[0] == SITE


def test_what_needs_numbers_refuses_words():
    X, y, _ = study("words")
    with pytest.raises(ValueError, match=r"measure='correlation' needs numbers.*'site'"):
        gpufs.QPFS(measure="correlation").fit(X, y)
    fitted = gpufs.L1SVC().fit(study("integers")[0], y)
    for call in (gpufs.L1SVC().fit, gpufs.l1svm_path, gpufs.l1svm_bounds, fitted.score):
        with pytest.raises(ValueError, match=r"column 3 \('site'\) holds categories"):
            call(X, y)


def test_categories_that_are_numbers_are_those_numbers_where_nothing_is_binned():
    X, y, _ = study("integers")
    X["site"] = X["site"].cat.rename_categories(lambda site: site**2)
    numbers = X.astype(float)
    for selector, name in [
        (gpufs.QPFS(measure="correlation"), "weights_"),
        (gpufs.L1SVC(), "coef_"),
    ]:
        assert_array_equal(
            getattr(selector.fit(X, y), name), getattr(selector.fit(numbers, y), name)
        )


def test_two_words_have_a_correlation():
    X, y, site = study("words")
    X["site"] = pd.Categorical(np.where(site % 2, "odd", "even"))
    found = gpufs.QPFS(measure="correlation").fit(X, y).relevance_[SITE]
    assert found == pytest.approx(abs(np.corrcoef(site % 2, y)[0, 1]))


def test_a_column_of_too_many_categories_is_named():
    X, y, _ = study("words")
    X["site"] = pd.Categorical([f"id{k}" for k in range(200)])
    with pytest.raises(ValueError, match=r"64 distinct values, and column 3 \('site'\) has more"):
        gpufs.QPFS().fit(X, y)


def test_the_same_categories_under_other_names_are_a_copy():
    X, y, site = study("words")
    X["again"] = pd.Categorical(site)
    assert_array_equal(gpufs.MRMR(1).fit(X, y).copy_of_, [-1] * 9 + [SITE])


@pytest.mark.parametrize("selector", [gpufs.QPFS(2), gpufs.L1SVC(standardize=True)], ids=str)
@pytest.mark.parametrize("values", [np.arange(200) % 70, (np.arange(200) % 2).astype(str)])
def test_many_numbers_and_numbers_as_text_read_as_plain_numbers(selector, values):
    X, y, _ = study("words")
    found = clone(selector).fit(X.assign(site=pd.Categorical(values)), y)
    assert_array_equal(
        found.order_, clone(selector).fit(X.assign(site=values.astype(float)), y).order_
    )


def test_categories_of_few_rows_each_get_a_warning():
    X, y, _ = study("words")
    X["site"] = pd.Categorical(np.arange(200) % 40)
    with pytest.warns(UserWarning, match=r"40 categories of column 3 \('site'\) have few"):
        gpufs.MRMR(2).fit(X, y)
