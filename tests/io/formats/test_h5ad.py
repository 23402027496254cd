import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpufs.io import read
from tests.io.formats.small import X, Y, assert_small
from tests.io.test_limits import peak_below

COUNTS = np.array([[1, 0], [0, 2], [3, 0]], np.int8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_h5ad(tmp_path, form):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": pd.Categorical(Y)}, index=pd.Index(["a", "b", "c"], dtype=object))
    var = pd.DataFrame(index=pd.Index(["g1", "g2"], dtype=object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(form(X), obs, var).write_h5ad(tmp_path / "a.h5ad")
    assert_small(read(tmp_path / "a.h5ad", target="kind"))
    with pytest.raises(ValueError, match="more than the limit"):
        read(tmp_path / "a.h5ad", max_size=20)


def write(path, **parts):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": pd.Categorical(Y)}, index=pd.Index(["a", "b", "c"], dtype=object))
    symbols = pd.Categorical(["g1", "g2"])
    var = pd.DataFrame({"symbol": symbols}, index=pd.Index(["E1", "E2"], dtype=object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(obs=obs, var=var, **parts).write_h5ad(path)
    return path


def test_the_old_layout_keeps_its_names_and_classes(tmp_path):
    pytest.importorskip("anndata")
    import h5py

    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = X
        file["obs"] = np.array([("a", 1), ("b", 0), ("c", 1)], [("index", "S1"), ("kind", "i1")])
        file["var"] = np.array([("g1",), ("g2",)], [("index", "S2")])
        file["uns/kind_categories"] = np.array(["v", "u"], "S1")
    study = read(tmp_path / "a.h5ad", target="kind")
    assert_small(study)
    assert list(study.sample_ids) == ["a", "b", "c"]


def test_layers_are_named_when_there_is_no_x(tmp_path):
    with pytest.raises(ValueError, match="no X, only the layers 'spliced'"):
        read(write(tmp_path / "a.h5ad", layers={"spliced": X}), target="kind")


def with_raw(path, X=X):
    """Write scaled values in X, as scanpy's tutorial leaves them, and more genes in .raw."""
    var = pd.DataFrame(index=pd.Index(["E1", "E2", "E3"], dtype=object))
    raw = {"X": sparse.csr_matrix(np.eye(3, dtype=np.float32)), "var": var}
    layers = {"counts": sparse.csc_matrix(COUNTS), "spliced": 2 * COUNTS}
    return write(path, X=X, raw=raw, layers=layers)


def test_a_layer_is_read_in_its_own_type(tmp_path):
    study = read(with_raw(tmp_path / "a.h5ad"), target="kind", layer="counts")
    assert (study.X.toarray().tolist(), study.X.dtype) == (COUNTS.tolist(), np.int8)
    assert (list(study.feature_names), list(study.y)) == (["E1", "E2"], Y)
    assert "The values are from the layer 'counts'." in study.notes


def test_a_layer_needs_no_x(tmp_path):
    file = write(tmp_path / "a.h5ad", layers={"spliced": X})
    assert_small(read(file, target="kind", layer="spliced", id_column="symbol"))


def test_raw_has_its_own_features(tmp_path):
    study = read(with_raw(tmp_path / "a.h5ad"), target="kind", use_raw=True)
    assert (study.X.toarray().tolist(), study.X.dtype) == (np.eye(3).tolist(), np.float32)
    assert (list(study.feature_names), list(study.y)) == (["E1", "E2", "E3"], Y)
    assert (list(study.sample_ids), study.feature_annotations) == (["a", "b", "c"], {})


def test_the_old_layout_has_raw_and_layers_too(tmp_path):
    pytest.importorskip("anndata")
    import h5py

    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = np.zeros((3, 1))
        file["layers/counts"] = np.ones((3, 1))
        file["obs"] = np.array([("a", 1), ("b", 0), ("c", 1)], [("index", "S1"), ("kind", "i1")])
        file["var"] = np.array([("g1",)], [("index", "S2")])
        file["raw.X"] = X
        file["raw.var"] = np.array([("g1",), ("g2",)], [("index", "S2")])
        file["uns/kind_categories"] = np.array(["v", "u"], "S1")
    assert_small(read(tmp_path / "a.h5ad", target="kind", use_raw=True))
    assert read(tmp_path / "a.h5ad", layer="counts").X.tolist() == [[1], [1], [1]]


@pytest.mark.parametrize(("shift", "is_scaled"), [(0, False), (1, True)])
def test_a_note_offers_the_other_matrices(tmp_path, shift, is_scaled):
    note = read(with_raw(tmp_path / "a.h5ad", X - shift), target="kind").notes[0]
    assert "the layers 'counts', 'spliced' (layer) and .raw (use_raw=True)" in note
    assert ("scaling" in note) == is_scaled


def test_a_missing_matrix_lists_those_that_exist(tmp_path):
    with pytest.raises(ValueError, match=r"no layer 'count', only X .*'counts', 'spliced'.*\.raw"):
        read(with_raw(tmp_path / "a.h5ad"), layer="count")
    with pytest.raises(ValueError, match=r"no \.raw, only X \(the default\)\.$"):
        read(write(tmp_path / "b.h5ad", X=X), use_raw=True)


def test_only_one_matrix_can_be_asked_for_and_only_of_h5ad(tmp_path, save):
    with pytest.raises(ValueError, match="only one of them"):
        read(with_raw(tmp_path / "a.h5ad"), layer="counts", use_raw=True)
    table = save("g,y\n1,u\n2,v\n")
    with pytest.raises(ValueError, match=r"only an \.h5ad file.*Drop layer"):
        read(table, layer="counts")
    with pytest.raises(ValueError, match="Drop use_raw"):
        read(table, use_raw=True)


@pytest.mark.parametrize("options", [{"layer": "small"}, {"use_raw": True}])
def test_only_the_matrix_asked_for_is_counted_and_loaded(tmp_path, options):
    anndata = pytest.importorskip("anndata")
    small = sparse.eye(1000, 2000, format="csr")
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata = anndata.AnnData(np.ones(small.shape), layers={"small": small})
        adata.raw = anndata.AnnData(small)
        adata.write_h5ad(tmp_path / "a.h5ad")
    with peak_below(4 * 10**6):
        assert read(tmp_path / "a.h5ad", max_size="1 MB", **options).X.nnz == 1000
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read(tmp_path / "a.h5ad", max_size="1 MB")


def test_what_is_not_read_does_not_count_toward_the_limit(tmp_path):
    file = write(tmp_path / "a.h5ad", X=X, obsm={"large": np.ones((3, 10**5))})
    assert_small(read(file, target="kind", id_column="symbol", max_size="100 kB"))


def test_gzipped_h5ad(tmp_path, save):
    packed = gzip.compress(write(tmp_path / "a.h5ad", X=X).read_bytes())
    assert_small(read(save(packed, "a.h5ad.gz"), target="kind", id_column="symbol"))


def test_the_layout_of_anndata_0_7_with_repeated_names(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X/data"], file["X/indices"], file["X/indptr"] = [5, 6], [0, 1], [0, 1, 1, 2]
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": (3, 2)})
        file["obs/_index"], file["var/_index"] = ["a", "b", "c"], ["g", "g"]
        file["obs/kind"], file["obs/__categories/kind"] = [1, -1, 0], ["T", "B"]
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
        file["obs"].attrs.update({"_index": "_index", "column-order": ["kind"]})
        file["var"].attrs.update({"_index": "_index", "column-order": []})
    study = read(tmp_path / "a.h5ad")
    assert study.X.toarray().tolist() == [[5, 0], [0, 0], [0, 6]]
    assert list(study.feature_names) == ["g", "g (2)"]
    assert list(study.annotations["kind"]) == ["B", None, "T"]


def test_columns_of_every_type(tmp_path):
    anndata = pytest.importorskip("anndata")
    columns = {"n": pd.array([1, None, 3], "Int64"), "age": [0.5, np.nan, 2], "word": list("xyz")}
    obs = pd.DataFrame(columns, index=pd.Index(["a", "b", "c"], dtype=object, name="cell"))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(X, obs).write_h5ad(tmp_path / "a.h5ad")
    study = read(tmp_path / "a.h5ad")
    expected = {"n": [1, np.nan, 3], "age": [0.5, np.nan, 2], "word": list("xyz")}
    np.testing.assert_equal(
        {name: list(each) for name, each in study.annotations.items()}, expected
    )
    assert list(study.sample_ids) == ["a", "b", "c"]
