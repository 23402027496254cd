"""The primitives on dense columns, and the ways in which X reaches them, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpufs import backends
from gpufs.backends.columns import DENSE_TYPES
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.columns import unit_columns

pytestmark = pytest.mark.usefixtures("backend")

# Folds of unequal sizes, with a repeated row. The longest has more rows than one band.
TRAINS = [np.r_[0:141, 3], np.r_[149:100:-1], np.r_[5:8]]


def study(dtype, n_features=270):
    X = np.random.default_rng(0).exponential(9, size=(150, n_features))
    X[:, 1] = 7
    X[:100, 2] = 0  # a constant in one fold
    if np.dtype(dtype).kind == "f":
        X[::4, 3] = X[:, 4] = np.nan
    return (X if np.dtype(dtype).kind == "u" else X - 7).astype(dtype)


def standardized(X, clip):
    """Return each fold's columns, padded with zeros: (folds, samples, features)."""
    Z = np.zeros((len(TRAINS), len(TRAINS[0]), X.shape[1]))
    for fold, rows in enumerate(TRAINS):
        for j, x in enumerate(X[rows].astype(np.float64).T):
            if len(np.unique(x[~np.isnan(x)])) > 1:
                x = np.nan_to_num(x - np.nanmean(x))
                x = np.clip(x, -clip * x.std(), clip * x.std())
                Z[fold, : len(rows), j] = (x - x.mean()) / np.linalg.norm(x - x.mean())
    return Z


def centred_vectors(n_vectors):
    vectors = np.zeros((len(TRAINS), len(TRAINS[0]), n_vectors))
    for fold, rows in enumerate(TRAINS):
        drawn = np.random.default_rng(fold).normal(size=(len(rows), n_vectors))
        vectors[fold, : len(rows)] = drawn - drawn.mean(axis=0)
    return vectors


def in_order(X):
    return np.tile(np.arange(X.shape[1]), (len(TRAINS), 1))


def scattered(X):
    return np.random.default_rng(0).integers(X.shape[1], size=(len(TRAINS), 260))


def call(primitive, X, clip, *arguments):
    module = backends.current()
    values, folds = module.to_device(X), fold_rows(module, TRAINS)
    scalings = module.dense_scalings(values, folds, clip)
    arguments = map(module.to_device, arguments)
    return module.to_host(getattr(module, primitive)(values, folds, scalings, *arguments))


@pytest.mark.parametrize("clip", [2.0, np.inf])
@pytest.mark.parametrize("dtype", DENSE_TYPES)
def test_columns_are_clipped_centred_and_of_length_one(dtype, clip):
    X = study(dtype)
    found = call("dense_columns", X, clip, in_order(X))
    assert_allclose(found, standardized(X, clip), atol=1e-13)
    assert not found[:, :, 1].any()
    with backends.use_backend("numpy"):
        assert_array_equal(found, call("dense_columns", X, clip, in_order(X)))


def padded_with_repeats(X):
    """The repeats start inside a strip, in its last place, and at once."""
    return np.minimum(in_order(X), [[40], [255], [0]])


@pytest.mark.parametrize("choose", [in_order, scattered, padded_with_repeats])
@pytest.mark.parametrize("n_vectors", [1, 3, 20])
def test_products_are_those_of_the_columns(n_vectors, choose):
    X, vectors = study(np.float64), centred_vectors(n_vectors)
    vectors[2] *= n_vectors != 3  # a fold that only waits
    features = choose(X)
    expected = np.take_along_axis(vectors.mT @ standardized(X, 2.0), features[:, None], axis=2)
    assert_allclose(call("dense_products", X, 2.0, features, vectors), expected, atol=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**1017, 0), (2.0**-1040, 0), (1, 2.0**45)])
def test_no_scale_overflows_and_no_offset_loses_digits(scale, offset):
    X = study(np.int8, 8).astype(np.float64)
    found = call("dense_columns", X * scale + offset, 2.0, in_order(X))
    assert_allclose(found, standardized(X, 2.0), atol=1e-13)


@pytest.mark.parametrize("budget", [0, 1 << 30])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int64, np.int8, bool])
def test_any_type_and_layout_gives_the_same_columns(monkeypatch, dtype, order, budget):
    module = backends.current()
    monkeypatch.setattr(module, "TILE_BYTES", 40_000)
    X = np.asarray(study(np.int8, 90).astype(dtype), order=order)
    Z, vectors, features = standardized(X, 2.0), centred_vectors(2), scattered(X)
    chosen = np.take_along_axis(Z, features[:, None], axis=2)

    columns = unit_columns(module, Matrix(X), TRAINS, budget, 2.0)
    on_device = module.to_device(vectors), module.to_device(features)
    assert_allclose(module.to_host(columns.take(on_device[1])), chosen, atol=1e-13)
    assert_allclose(module.to_host(columns.products(on_device[0])), vectors.mT @ Z, atol=1e-12)
    assert_allclose(module.to_host(columns.products(*on_device)), vectors.mT @ chosen, atol=1e-12)


def test_matmul_multiplies_each_fold():
    module = backends.current()
    left = np.random.default_rng(0).integers(9, size=(5, 150, 140)).astype(np.float64)
    on_device = module.to_device(left)
    found = module.to_host(module.matmul(on_device.mT, on_device))
    assert_array_equal(found, np.einsum("fik,fil->fkl", left, left))
