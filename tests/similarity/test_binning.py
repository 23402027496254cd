import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpufs
from tests import naive, problems

pytestmark = pytest.mark.usefixtures("backend")

BINNINGS = [
    {},
    {"n_std": 0.4},
    {"n_std": 9.0},
    {"n_bins": 5},
    {"binning": "quantile"},
    {"binning": "quantile", "n_bins": 7},
    {"binning": "uniform", "n_bins": 2},
    {"binning": "uniform", "n_bins": 6},
    {"binning": "discrete"},
]


def column(values, **options):
    return gpufs.discretize(np.array(values)[:, None], **options)[:, 0].tolist()


@pytest.mark.parametrize("options", BINNINGS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_levels_follow_the_definition(options, seed):
    X, _ = problems.messy(seed, n_samples=53 + seed)
    assert_array_equal(gpufs.discretize(X, **options), naive.discretize(X, **options))


def test_few_distinct_values_are_kept_as_levels():
    assert column([2, 2, 2, 2, 5, 5, 5, 5]) == [0, 0, 0, 0, 1, 1, 1, 1]
    assert column([1000, 1, 0, 0, 0]) == [2, 1, 0, 0, 0]


def test_quantiles_of_mostly_zeros_leave_two_levels():
    assert column([0] * 9 + [4, 7, 9], binning="quantile") == [0] * 9 + [2] * 3
    assert column([9] * 9 + [4, 7, 0], binning="quantile") == [1] * 9 + [0] * 3


def test_a_missing_value_joins_the_lowest_of_the_commonest_levels():
    assert column([np.nan, 5, 5, 1, 9, 9]) == [1, 1, 1, 0, 2, 2]


@pytest.mark.parametrize("offset", [0, 0.7, -1e6, 1e9])
@pytest.mark.parametrize("scale", [1, 0.1, 0.3, 7])
def test_a_value_one_deviation_away_is_in_the_middle_in_any_units(scale, offset):
    x = np.array([-2, -1, 0, 0, 0, 0, 0, 0, 1, 2])  # the deviation is exactly 1
    if abs(offset) > 1 and scale < 1:
        scale = 2.0 ** np.round(np.log2(scale))  # so that the values themselves stay exact
    assert column(x * scale + offset) == [0, 1, 1, 1, 1, 1, 1, 1, 1, 2]


@pytest.mark.parametrize("options", BINNINGS, ids=str)
@pytest.mark.parametrize("scale", [1e-300, 0.3, 1e9, 2e307])
def test_units_change_no_level(options, scale):
    X = np.clip(problems.messy(4)[0], -8, 8)
    assert_array_equal(gpufs.discretize(X * scale, **options), gpufs.discretize(X, **options))


def test_values_one_rounding_apart_still_vary():
    assert len(set(column([1.0] * 50 + [1 - k * 2**-53 for k in (1, 2, 3)], n_std=50.0))) > 1


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_large_integers_stay_distinct(dtype):
    assert column(np.array([2**62, 2**62 + 1, 2**62 + 2], dtype)) == [0, 1, 2]


def test_discrete_takes_64_values_and_names_the_column_with_more():
    X = np.column_stack([np.arange(65) % 64, np.arange(65)])
    assert gpufs.discretize(X[:, :1], binning="discrete").max() == 63
    with pytest.raises(ValueError, match=r"64 distinct values.*column 1 has more"):
        gpufs.discretize(X, binning="discrete")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, bool])
@pytest.mark.parametrize("binning", ["std", "quantile", "uniform"])
def test_one_byte_values_bin_as_their_floats_do(backend, dtype, binning):
    rng = np.random.default_rng(0)
    spans = rng.choice([1, 2, 3, 4, 9, 256], 150)
    X = (rng.integers(spans, size=(90, 150)) + rng.integers(256, size=150)).astype(np.uint8)
    X = X % 3 == 0 if dtype is bool else X.view(dtype)
    with gpufs.use_backend("numpy"):
        expected = gpufs.discretize(X.astype(np.float64), binning=binning)
    assert_array_equal(gpufs.discretize(X, binning=binning), expected)
