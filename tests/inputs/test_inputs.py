"""Everything that may hold X or y, and the messages for what may not."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gpufs import QPFS
from tests import problems

measures = pytest.mark.parametrize("measure", ["mutual_info", "correlation"])
NAMES = [f"gene{k}" for k in range(40)]


def polars():
    return pytest.importorskip("polars")


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


def with_repeated_entries(X):
    half = sparse.csc_array(X / 2)
    return sparse.csc_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


CONTAINERS = {
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "mixed": lambda X: pd.DataFrame(X).astype({0: "float32", 1: "uint8", 2: "Int16"}),
    "polars": lambda X: polars().DataFrame(X, schema=NAMES),
    "csr_matrix": sparse.csr_matrix,
    "csc_array": sparse.csc_array,
    "coo_array": sparse.coo_array,
    "repeated entries": with_repeated_entries,
    **{
        str(np.dtype(dtype)): lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ["i1", "u2", ">i4", "u8", "f2", "f4", ">f8", np.longdouble, object]
    },
}


@pytest.fixture(scope="module")
def counts():
    X, y = problems.study(0)
    return np.maximum(10 * X, 0).astype(int), y


@pytest.mark.slow_on_cupy
@measures
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_changes_nothing(backend, counts, measure, container):
    X, y = counts
    held = CONTAINERS[container](X)
    expected, found = (QPFS(5, measure=measure).fit(data, y) for data in (X, held))
    assert_array_equal(found.order_, expected.order_)
    assert_allclose(found.weights_, expected.weights_, atol=1e-12)
    kept = found.transform(held)
    assert_array_equal(kept.toarray() if sparse.issparse(kept) else kept, expected.transform(X))


@pytest.mark.parametrize(
    "container",
    [
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: polars().DataFrame(X, nan_to_null=True),
        sparse.csr_array,
    ],
    ids=["pandas NA", "polars null", "sparse"],
)
def test_nulls_and_stored_nans_are_missing_values(container):
    X, y = problems.messy(0)
    assert_array_equal(QPFS(1).fit(container(X), y).weights_, QPFS(1).fit(X, y).weights_)


@measures
def test_the_input_is_left_as_it_was(backend, measure):
    X, y = problems.messy(0)
    QPFS(1, measure=measure).fit(X, y)
    assert_array_equal(X, problems.messy(0)[0])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_keep_their_names(counts, library):
    X, y = counts
    frame = CONTAINERS[library](X)
    selector = QPFS(3).set_output(transform=library).fit(frame, polars().Series(y.astype(str)))
    expected = [NAMES[k] for k in sorted(selector.order_[:3])]
    assert selector.get_feature_names_out().tolist() == expected
    assert list(selector.transform(frame).columns) == expected
    with pytest.raises(ValueError, match="feature names should match"):
        selector.transform(frame[NAMES[::-1]])


def test_names_may_repeat(counts):
    X, y = counts
    frame = pd.DataFrame(X, columns=NAMES[:20] * 2)
    selector, plain = QPFS(30).fit(frame, y), QPFS(30).fit(X, y)
    assert selector.get_feature_names_out().tolist() == list(frame.columns[plain.get_support()])
    assert_array_equal(selector.transform(frame), plain.transform(X))
    with pytest.raises(ValueError, match="feature names should match"):
        selector.transform(frame.iloc[:, ::-1])


@measures
def test_a_sparse_matrix_is_never_dense_as_a_whole(measure):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 12_000), density=0.002, rng=rng, format="lil")
    y = np.arange(3000) % 2
    X[:, 77] = y[:, None]
    X = X.tocsr()
    QPFS(1, theta=0.9, measure=measure).fit(X[:, :100], y)  # compiling is not the subject
    tracemalloc.start()
    selector = QPFS(1, theta=0.9, measure=measure).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.order_[0] == 77
    assert peak < 8 * 3000 * 12_000 / 5


GOOD = np.arange(12.0).reshape(4, 3)
INFINITE = np.where(GOOD == 7, -np.inf, GOOD)
LABELS = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (INFINITE, LABELS, "infinity in row 2, column 1"),
        (sparse.csr_array(INFINITE), LABELS, "infinity in row 2, column 1"),
        (pd.DataFrame(INFINITE, columns=list("abc")), LABELS, r"row 2, column 1 \('b'\)"),
        (pd.DataFrame({"a": LABELS, "b": [1, 2, "n.d.", 4]}), LABELS, r"'n.d.' in row 2.*'b'"),
        (pd.DataFrame({"a": LABELS, "day": pd.to_datetime(LABELS)}), LABELS, "'day'.*datetime"),
        (GOOD + 1j, LABELS, "Complex data"),
        (GOOD[0], LABELS, "2D array"),
        (GOOD[:0], [], r"0 sample\(s\)"),
        (GOOD[:, :0], LABELS, r"0 feature\(s\)"),
        (GOOD * 0, LABELS, "No column of X varies"),
        (GOOD, LABELS[1:], "X has 4 rows and y has 3"),
        (GOOD, ["a"] * 4, r"only one class \(a\)"),
        (GOOD, [0.5] * 4, r"only one value \(0.5\)"),
        (GOOD, [0, 1, np.nan, 1], "NaN or no label in row 2"),
        (GOOD, ["a", "b", np.nan, "b"], "NaN or no label in row 2"),
        (GOOD, ["a", None, "b", "b"], "NaN or no label in row 1"),
        (GOOD, pd.Series(["a", "b", "b", None], dtype="string"), "NaN or no label in row 3"),
        (GOOD, np.ma.array(LABELS, mask=[0, 1, 0, 0]), "NaN or no label in row 1"),
        (GOOD, [0, 1, np.inf, 1], "infinity in row 2"),
        (GOOD, GOOD, r"1d array.*\(4, 3\)"),
        (GOOD, None, "requires y"),
    ],
)
def test_bad_data_is_named_and_located(backend, X, y, message):
    with pytest.raises(ValueError, match=message):
        QPFS().fit(X, y)


def test_text_in_a_polars_frame_is_named_and_located(backend):
    with pytest.raises(ValueError, match=r"'w' in row 0.*'id'"):
        QPFS().fit(polars().DataFrame({"a": LABELS, "id": list("wxyz")}), LABELS)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("n_features_to_select", 0),
        ("n_features_to_select", 0.5),
        ("n_features_to_select", True),
        ("theta", -0.1),
        ("theta", "best"),
        ("theta", None),
        ("theta", [0.1, 0.2]),
        ("measure", "spearman"),
        ("solver", "newton"),
        ("target", "binary"),
        ("target", "continuous"),
        ("binning", "kmeans"),
        ("n_bins", 1),
        ("n_bins", 65),
        ("n_std", 0),
        ("rank_by", "relevance"),
        ("tol", 0),
        ("tol", np.nan),
        ("max_iter", 0),
        ("memory_limit", -1),
        ("memory_limit", "lots"),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        QPFS(**{option: value}).fit(GOOD, list("aabb"))


@pytest.mark.parametrize("form", ["NA in objects", "sparse in NaN", "masked"])
def test_every_marker_of_a_missing_value_is_nan(form):
    X, y = problems.study(0)
    X[3, 0] = np.nan
    given = {
        "NA in objects": pd.DataFrame(X).astype(object).where(~np.isnan(X), pd.NA),
        "sparse in NaN": pd.DataFrame(X).astype(pd.SparseDtype(float)),
        "masked": np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X)),
    }[form]
    selector = QPFS(40).fit(given, y)
    assert_array_equal(selector.weights_, QPFS(40).fit(X, y).weights_)
    assert_array_equal(selector.transform(given).astype(float), X)


def test_repeated_names_transform_as_distinct_ones_do():
    X, y = problems.study(0)
    frame = pd.DataFrame(X, columns=["gene"] * 40)
    expected = QPFS(3).fit(X, y).transform(X)
    for fitted_on in (X, frame):
        found = QPFS(3).fit(fitted_on, y).transform(frame)
        assert isinstance(found, np.ndarray)
        assert_array_equal(found, expected)
    as_frame = QPFS(3).set_output(transform="pandas").fit_transform(frame, y)
    assert list(as_frame.columns) == ["gene"] * 3
    with pytest.raises(ValueError, match="infinity in row 0"):
        QPFS(3).fit(frame, y).transform(frame + np.inf)
