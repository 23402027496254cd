"""The commands on layers, 10x files and PLINK .bed files, with synthetic data."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.io import writers

Y = np.arange(60) % 2


def counts_marked_by(gene):
    counts = np.random.default_rng(gene).poisson(0.5, (len(Y), 8))
    counts[:, gene] = 6 * Y
    return counts


@pytest.fixture
def h5ad(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": Y}, pd.Index(writers.barcodes(len(Y)), object))
    var = pd.DataFrame(index=pd.Index(writers.symbols(8), object))
    layers = {"counts": sparse.csr_matrix(counts_marked_by(2))}
    adata = anndata.AnnData(counts_marked_by(1) - 0.5, obs, var, layers=layers)
    adata.raw = anndata.AnnData(sparse.csr_matrix(counts_marked_by(3)), obs, var)
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "cells.h5ad")


@pytest.mark.usefixtures("h5ad")
@pytest.mark.parametrize(
    ("flag", "gene", "said"),
    [
        ("", "GENE1", "as after scaling. The file also has the layers 'counts' (--layer) and .raw"),
        ("--layer counts", "GENE2", "from the layer 'counts'"),
        ("--use-raw", "GENE3", "from .raw"),
    ],
)
def test_select_reads_the_matrix_that_is_asked_for(gpufs_, flag, gene, said):
    outcome = gpufs_(f"select cells.h5ad --target kind -k 1 {flag}")
    assert list(outcome.table.feature) == [gene]
    assert said in outcome.err


@pytest.mark.usefixtures("h5ad")
@pytest.mark.parametrize("command", ["select", "sweep", "compare"])
def test_a_missing_layer_lists_those_that_exist(gpufs_, command):
    outcome = gpufs_(f"{command} cells.h5ad --target kind --layer spliced")
    assert outcome.status == 2
    assert "no layer 'spliced', only X (the default) and the layers 'counts'" in outcome.err


@pytest.mark.usefixtures("h5ad")
def test_predict_reads_a_layer(gpufs_):
    fitted = gpufs_("sweep cells.h5ad --target kind --layer counts -k 1 --save signature.json")
    assert fitted.status == 0, fitted.err
    outcome = gpufs_("predict signature.json cells.h5ad --layer counts")
    assert list(outcome.table.prediction) == list(Y)


@pytest.mark.parametrize("layout", ["v3", "v3.h5"])
def test_select_from_10x_counts_with_cell_rangers_clusters(gpufs_, tmp_path, layout):
    data = writers.TENX[layout](tmp_path, counts_marked_by(5))
    clusters = pd.DataFrame({"Barcode": writers.barcodes(len(Y)), "Cluster": Y + 1})
    clusters.sort_values("Barcode").to_csv("clusters.csv", index=False)
    table = gpufs_("select --labels clusters.csv -k 1 --annotate gene_ids", data).table
    assert (table.feature[0], table.description[0]) == ("GENE5", "ENSG00000000005")


@pytest.mark.parametrize("n_missing", [0, 3])
def test_select_from_a_bed_file_equals_that_from_its_raw_file(gpufs_, tmp_path, n_missing):
    pytest.importorskip("bed_reader")
    genotypes = np.random.default_rng(0).integers(0, 3, (len(Y), 12)).astype(float)
    genotypes[:, 7] = 2 * Y
    genotypes[:n_missing, 2] = np.nan
    writers.write_bed(tmp_path, genotypes)
    writers.write_raw(tmp_path, genotypes)
    outcome = gpufs_("select a -k 3")
    assert outcome.table.feature[0] == "rs7_A"
    assert outcome.out == gpufs_("select a.raw -k 3").out
    assert f"60 samples, 12 features, {n_missing} missing values" in outcome.err


@pytest.mark.usefixtures("h5ad")
@pytest.mark.filterwarnings("default::UserWarning")
def test_predict_notices_another_matrix_than_the_signatures(gpufs_):
    assert gpufs_("sweep cells.h5ad --target kind -k 1 --layer counts --save s.json").status == 0
    assert "fitted with --layer counts" in gpufs_("predict s.json cells.h5ad").err
    assert "fitted with --layer" not in gpufs_("predict s.json cells.h5ad --layer counts").err


def test_a_companion_file_is_never_overwritten(gpufs_, tmp_path):
    for name in ("a.bed", "a.bim", "a.fam"):
        (tmp_path / name).write_text("kept")
    assert "will not be overwritten" in gpufs_("select a.bed -o a.fam").err
    assert (tmp_path / "a.fam").read_text() == "kept"
