import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpufs.io import read
from tests.io.formats.small import X, Y, assert_small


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


def test_what_is_not_read_does_not_count_toward_the_limit(tmp_path):
    file = write(tmp_path / "a.h5ad", X=X, obsm={"large": np.ones((3, 10**5))})
    assert_small(read(file, target="kind", id_column="symbol", max_size="100 kB"))


def test_gzipped_h5ad(tmp_path, save):
    packed = gzip.compress(write(tmp_path / "a.h5ad", X=X).read_bytes())
    assert_small(read(save(packed, "a.h5ad.gz"), target="kind", id_column="symbol"))
