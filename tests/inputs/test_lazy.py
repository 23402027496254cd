"""A matrix that stays in its store gives the answers of the same matrix in memory."""

import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs._utils import counters
from gpufs.estimators.univariate import Univariate
from gpufs.inputs import stores as package_stores
from gpufs.inputs.lazy import as_lazy
from gpufs.io import read
from tests.io.writers import write_bed

anndata = pytest.importorskip("anndata")
dask_array = pytest.importorskip("dask.array")
pytest.importorskip("zarr")

from tests.inputs import stores  # noqa: E402

pytestmark = pytest.mark.usefixtures("small_blocks")

ONE_OF_EACH_PATH = ["h5ad dense", "h5ad csr", "h5ad csc", "zarr dense"]


def make_study(seed=0, n_samples=120, n_features=60):
    """Return mostly zeros with gaps, a constant, a copy, an offset and a batch's own column."""
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(3, size=n_samples))  # so that a block may lack a class, or a fold
    batch = rng.integers(2, size=n_samples)
    X = rng.gamma(2, size=(n_samples, n_features)) * (rng.random((n_samples, n_features)) < 0.4)
    X[:, :9] *= 1 + 2 * (y[:, None] == np.arange(9) % 3)
    X[:, 10] = 3
    X[:, 11] = -2 * X[:, 0]
    X[:, 12] = 1e6 + y + rng.normal(size=n_samples)
    X[:, 13] = 5 * batch + rng.standard_t(2, n_samples) / 10
    X[:40, 1] = np.nan
    X[rng.integers(n_samples, size=20), rng.integers(20, 30, size=20)] = np.nan
    X[:, 14] = np.nan
    return X, y, pd.Categorical(batch)


def signed(k=12, **options):
    return gpufs.QPFS(k, measure="signed_correlation", **options)


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def assert_same_fit(selector, lazy, X, y, **known):
    expected = pickle.loads(pickle.dumps(selector)).fit(X, y, **known)
    selector.fit(lazy, y, **known)
    assert_array_equal(selector.get_support(), expected.get_support())
    assert_array_equal(selector.order_[:8], expected.order_[:8])
    for name in {"relevance_", "weights_", "copy_of_"} & set(vars(expected)):
        assert_allclose(getattr(selector, name), getattr(expected, name), atol=1e-8)


@pytest.mark.parametrize("kind", stores.KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_any_chain_of_views_loads_as_numpy_indexes(tmp_path, kind, seed):
    X, _, _ = make_study(seed)
    lazy, rng = as_lazy(stores.stored(tmp_path, X, kind)), np.random.default_rng(seed)
    for _ in range(2):
        rows, added = rng.integers(len(X), size=len(X) - 9), rng.normal(size=(len(X) - 9, 2))
        lazy, X = lazy[rows].with_columns(added), np.hstack([X[rows], added])
        columns = rng.permutation(X.shape[1])[5:]
        lazy, X = lazy[:, columns], X[:, columns]
        assert lazy.shape == X.shape
        assert_array_equal(dense(lazy.load()), X)
    assert lazy.survey.n_missing == np.isnan(X).sum()
    assert_array_equal(dense(pickle.loads(pickle.dumps(lazy[3:9, -4:])).load()), X[3:9, -4:])


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("kind", stores.KINDS)
def test_signed_correlation_is_that_of_memory(tmp_path, kind, backend):
    X, y, batch = make_study()
    lazy = stores.stored(tmp_path, X, kind)
    assert_same_fit(signed(), lazy, X, y)
    assert_same_fit(signed(keep=[3]), lazy, X, y, confounders=batch)


@pytest.mark.parametrize("kind", ONE_OF_EACH_PATH)
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float32, bool])
def test_every_type_of_value_is_read(tmp_path, kind, dtype):
    X, y, _ = make_study()
    X = np.clip(np.nan_to_num(X), 0, 100).astype(dtype)
    assert_same_fit(signed(), stores.stored(tmp_path, X, kind), X, y)


@pytest.mark.parametrize("kind", ONE_OF_EACH_PATH)
@pytest.mark.parametrize(
    "selector",
    [
        Univariate(9),
        signed(theta=0.6),
        gpufs.MRMR(9, measure="signed_correlation"),
        gpufs.QPFS(9, measure="correlation"),
        gpufs.JMI(9),
        gpufs.L1SVC(impute=True),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_other_selectors_stream_or_load(tmp_path, kind, selector):
    X, y, _ = make_study()
    lazy = stores.stored(tmp_path, X, kind)
    assert_same_fit(selector, lazy, X, y)
    assert_allclose(dense(selector.transform(lazy)), selector.transform(X))


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("kind", ONE_OF_EACH_PATH)
def test_folds_that_miss_blocks_or_repeat_rows_are_those_of_memory(tmp_path, kind, backend):
    X, y, _ = make_study()
    rng = np.random.default_rng(0)
    cv = [*KFold(4).split(X), (rng.integers(len(X), size=len(X)), np.arange(5))]
    options = {"measure": "signed_correlation", "cv": cv}
    found = gpufs.qpfs_path(stores.stored(tmp_path, X, kind), y, [0.7], **options)
    expected = gpufs.qpfs_path(X, y, [0.7], **options)
    assert_allclose(found.weights.toarray(), expected.weights.toarray(), atol=1e-7)


@pytest.mark.parametrize("kind", ONE_OF_EACH_PATH)
def test_feature_tests_are_those_of_memory(tmp_path, kind, backend, monkeypatch):
    monkeypatch.setattr("gpufs._utils.memory.budget", lambda *_: 30_000)  # a few runs of columns
    X, y, batch = make_study()
    y = np.where(np.arange(len(y)) < 12, 3, y)  # a rare class, which is checked by permutations
    found = gpufs.feature_tests(stores.stored(tmp_path, X, kind), y, confounders=batch)
    expected = gpufs.feature_tests(X, y, confounders=batch)
    assert_allclose(found.p_values, expected.p_values, rtol=1e-6)
    assert_allclose(found.effects, expected.effects, rtol=1e-6, atol=1e-9)


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("kind", ["h5ad csr", "zarr dense"])
def test_a_signature_of_counts_is_that_of_memory(tmp_path, kind, backend):
    X, y, _ = make_study()
    X = np.round(np.abs(np.delete(X, 12, axis=1)) * 10)
    lazy = stores.stored(tmp_path, X, kind)
    selector = make_pipeline(gpufs.CountTransformer(), signed())
    options = {"n_features": [3, 8], "cv": ShuffleSplit(2, test_size=0.3, random_state=0)}
    found = gpufs.SignatureCV(selector, **options).fit(lazy, y)
    expected = gpufs.SignatureCV(selector, **options).fit(X, y)
    assert_array_equal(found.features_, expected.features_)
    assert_allclose(found.predict_proba(lazy), expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("kind", ["h5ad csr", "h5ad csc"])
def test_a_study_with_variables_is_that_of_memory(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(package_stores, "BLOCK_BYTES", 20_000)
    X, y, _ = make_study()
    age, donor = np.random.default_rng(0).normal(size=len(y)), y * 100 + np.arange(len(y)) // 2
    path = stores.write(tmp_path, X, kind, type=y, age=age, donor=donor)
    options = {"selector": signed(keep=["age"]), "n_features": [2, 5], "cv": 3, "groups": "donor"}
    found = gpufs.study(read(path, target="type", lazy=True), **options)
    expected = gpufs.study(read(path, target="type"), **options)
    assert_allclose(found.evaluation.scores, expected.evaluation.scores)
    pd.testing.assert_frame_equal(found.features, expected.features)


def test_workers_get_the_path_and_not_the_values(tmp_path):
    X, y, _ = make_study(n_features=2000)
    lazy = stores.stored(tmp_path, X, "h5ad dense")
    assert len(pickle.dumps(lazy)) < X.nbytes / 20
    lazy, X = lazy[:, :60], X[:, :60]
    found = gpufs.evaluate(signed(5), lazy, y, cv=2, n_jobs=2)
    assert_allclose(found.scores, gpufs.evaluate(signed(5), X, y, cv=2).scores)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("measure", ["signed_correlation", "mutual_info", "correlation"])
def test_a_bed_file_is_never_loaded(tmp_path, backend, measure, has_gaps):
    pytest.importorskip("bed_reader")
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (150, 200)).astype(float)
    y = X[:, :5].sum(axis=1) + rng.normal(size=150) > 3
    X[rng.random(X.shape) < 0.02 * has_gaps] = np.nan
    lazy = read(write_bed(tmp_path, X), lazy=True).X
    lazy = replace(lazy, max_bytes=lazy.nbytes - 1)
    selector = signed(8) if measure == "signed_correlation" else gpufs.MRMR(8, measure=measure)
    assert_same_fit(selector, lazy, X, y)


def test_what_needs_all_of_x_is_refused_with_its_size(tmp_path):
    X, y, _ = make_study(n_features=2000)
    lazy = read(stores.write(tmp_path, X, "h5ad dense"), lazy=True, max_size="1 MB").X
    with pytest.raises(ValueError, match=r"120 × 2,000 values of cells.h5ad.* 1.92 MB.*max_size"):
        gpufs.QPFS().fit(lazy, y)


@pytest.mark.parametrize("kind", ONE_OF_EACH_PATH)
def test_infinity_is_found_where_it_is(tmp_path, kind):
    X, y, _ = make_study()
    X[101, 47] = -np.inf
    with pytest.raises(ValueError, match="sample 102 has infinity in the feature 'g47'"):
        stores.stored(tmp_path, X, kind)
    with pytest.raises(ValueError, match="infinity in row 101, column 47"):
        signed().fit(stores.stored(tmp_path, X, "dask " + kind.split()[1]), y)


@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("layout", stores.LAYOUTS)
def test_a_backed_anndata_stays_in_its_file(tmp_path, monkeypatch, layout, mode):
    X, y, _ = make_study()
    adata = anndata.read_h5ad(stores.write(tmp_path, X, f"h5ad {layout}"), backed=mode)
    monkeypatch.setattr("gpufs.inputs.matrix.Matrix.loaded", None)
    assert_same_fit(signed(), adata, X, y)
    adata.file.close()


@pytest.mark.parametrize("kind", ["h5ad csr", "zarr csc", "zarr dense"])
@pytest.mark.filterwarnings("ignore:Did not read zarr as consolidated")
def test_a_panel_from_read_lazy_is_that_of_memory(tmp_path, kind):
    pytest.importorskip("xarray")
    X, y, batch = make_study()
    obs = {"type": pd.Categorical(y.astype(str)), "donor": batch}
    lazy = anndata.experimental.read_lazy(stores.write(tmp_path, X, kind, **obs))
    in_memory = stores.annotated(X, **obs)
    for adata in (lazy, in_memory):
        gpufs.tl.select_genes(adata, "type", 8, batch_key="donor", mask_var=np.arange(60) != 2)
    assert_same_fit(signed(), lazy, X, y, confounders=lazy.obs[["donor"]])
    assert lazy.uns["gpufs"]["markers"] == in_memory.uns["gpufs"]["markers"]
    assert_array_equal(np.asarray(lazy.var["gpufs"]), in_memory.var["gpufs"])


@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_a_backed_anndata_is_read_though_its_name_leads_to_another_file(tmp_path, layout):
    X, y, _ = make_study()
    path = stores.write(tmp_path, X, f"h5ad {layout}")
    adata = anndata.read_h5ad(path, backed="r")
    path.unlink()
    stores.annotated(X[::-1]).write_h5ad(path)
    assert_same_fit(signed(), adata, X, y)
    adata.file.close()


def test_dask_chunks_keep_their_own_type_and_their_mask():
    X, y, _ = make_study()
    counts = dask_array.from_array(np.abs(np.nan_to_num(X) * 9).astype(np.int32), (25, -1))
    logs = counts.map_blocks(np.log1p, dtype=np.int32)
    assert_same_fit(signed(), logs, logs.compute(), y)
    masked = dask_array.ma.masked_equal(counts, 0)
    assert_same_fit(signed(), masked, masked.compute(), y)


def test_counts_are_transformed_and_evaluated_without_loading(tmp_path):
    X, y, _ = make_study()
    X = np.abs(np.delete(X, 12, axis=1))
    lazy = stores.stored(tmp_path, X, "h5ad csr")
    lazy = replace(lazy, max_bytes=lazy.nbytes // 2)
    pipeline = make_pipeline(gpufs.CountTransformer(), signed(5))
    found, expected = (gpufs.evaluate(pipeline, each, y, cv=2) for each in (lazy, X))
    assert_allclose(found.scores, expected.scores)
    assert_allclose(dense(pipeline.fit_transform(lazy, y)), pipeline.fit_transform(X, y))


def test_methods_that_stream_and_that_load_are_compared(tmp_path):
    X, y, _ = make_study()
    methods = {"signed": signed(), "l1": gpufs.L1SVC(impute=True)}
    found, expected = (
        gpufs.compare(methods, each, y, cv=2, n_features=[3])
        for each in (stores.stored(tmp_path, X, "h5ad csr"), X)
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def files_of(path):
    return sorted(filter(Path.is_file, (path / "X/data").rglob("0"))) if path.is_dir() else [path]


@pytest.mark.parametrize("kind", ["h5ad csr", "zarr csr"])
class TestFaults:
    def test_a_file_that_is_cut_short(self, tmp_path, kind):
        path = stores.write(tmp_path, make_study()[0], kind)
        file = files_of(path)[-1]
        os.truncate(file, file.stat().st_size // 2)
        with pytest.raises(ValueError, match=r"cells\.\w+.* may be damaged"):
            read(path, lazy=True)

    def test_a_file_that_changes_between_passes(self, tmp_path, kind):
        X, y, _ = make_study()
        lazy = stores.stored(tmp_path, X, kind)
        path = stores.write(tmp_path, X[::-1], kind)
        os.utime(files_of(path)[-1], (0, 0))  # since a clock may tick slowly
        with pytest.raises(ValueError, match=r"cells\.\w+ changed while it was in use"):
            signed().fit(lazy, y)

    def test_a_file_that_vanishes_between_passes(self, tmp_path, kind):
        X, y, _ = make_study()
        lazy = stores.stored(tmp_path, X, kind)
        shutil.move(next(tmp_path.iterdir()), tmp_path / "elsewhere")
        with pytest.raises(ValueError, match="was moved or deleted while it was in use"):
            signed().fit(lazy, y)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_lost_chunk_of_sparse_zarr_is_not_read_as_zeros(tmp_path, lazy):
    path = stores.write(tmp_path, make_study()[0], "zarr csr")
    files_of(path)[-1].unlink()
    with pytest.raises(ValueError, match="lacks a part of its matrix"):
        read(path, lazy=lazy)


def test_an_index_beyond_the_matrix_is_refused(tmp_path):
    import h5py

    path = stores.write(tmp_path, make_study()[0], "h5ad csr")
    with h5py.File(path, "r+") as file:
        file["X/indices"][2000] = 60
    with pytest.raises(ValueError, match="may be damaged"):
        read(path, lazy=True)


def test_a_dask_array_that_gives_other_values_each_time_is_refused():
    X, y, _ = make_study()
    rng = np.random.default_rng(0)
    noisy = dask_array.from_array(X, (25, -1)).map_blocks(lambda block: block + rng.random())
    with pytest.raises(ValueError, match="The Dask array changed while it was in use"):
        signed().fit(noisy, y)


def test_each_pass_has_a_bar_unless_it_is_switched_off(tmp_path, capsys, monkeypatch):
    X, y, _ = make_study()
    lazy = stores.stored(tmp_path, X, "h5ad csr")
    monkeypatch.setattr(counters, "_DELAY", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    signed().fit(lazy, y)
    shown = capsys.readouterr().err
    assert all(title in shown for title in ("Measuring", "Clipping", "Correlating"))
    with counters.shown(False):
        signed().fit(lazy, y)
    assert capsys.readouterr().err == ""
