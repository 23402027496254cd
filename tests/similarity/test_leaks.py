"""The basis of some confounders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from gpufs.similarity.leaks import span


@pytest.mark.parametrize("seed", range(12))
def test_the_basis_is_orthonormal_and_spans_the_centred_columns(seed):
    rng = np.random.default_rng(seed)
    batch, sex = np.eye(9)[rng.integers(0, 8, 30)], np.eye(2)[rng.integers(0, 2, 30)]
    age = rng.normal(size=(30, 1))
    parts = [batch, batch[:, 2:], sex, age, 3 * age + batch[:, :1], np.ones((30, 1))]
    chosen = [parts[k] for k in rng.permutation(6)[: seed % 6]]
    columns = np.hstack([np.empty((30, 0)), *chosen])
    basis = span(columns)
    with_intercept = linalg.orth(np.column_stack([np.ones(30), columns]))
    assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
    assert_allclose(basis @ basis.T + 1 / 30, with_intercept @ with_intercept.T, atol=1e-12)
