"""A data set as a pandas frame."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gpufs import QPFS
from gpufs.io import Dataset


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("ids", [None, np.array(["s1", "s2"], object)])
def test_a_frame_keeps_names_zeros_and_missing_values(form, ids):
    X = form([[0, 1.5, 0], [np.nan, 0, 0]])
    frame = Dataset(X, np.array([0, 1]), np.array(["a", "b", "c"], object), ids, ()).to_frame()
    assert list(frame.columns) == ["a", "b", "c"]
    assert list(frame.index) == ([0, 1] if ids is None else ["s1", "s2"])
    assert_array_equal(frame.to_numpy(), [[0, 1.5, 0], [np.nan, 0, 0]])
    if sparse.issparse(X):
        assert [dtype.fill_value for dtype in frame.dtypes] == [0, 0, 0]
        assert [column.sparse.npoints for _, column in frame.items()] == [1, 1, 0]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint16, bool])
def test_a_fit_to_the_frame_equals_the_fit_to_the_matrix(form, dtype):
    X = form(np.random.default_rng(0).poisson(0.7, (40, 12)).astype(dtype))
    names = np.array(list("abcdefghijkl"), object)
    study = Dataset(X, np.arange(40) % 2, names, None, ())
    fitted = QPFS(5).fit(study.to_frame(), study.y)
    assert_array_equal(fitted.order_, QPFS(5).fit(X, study.y).order_)
    assert_array_equal(fitted.feature_names_in_, names)
