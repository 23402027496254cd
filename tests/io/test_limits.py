"""Files that are small on disk and huge in memory."""

import gzip
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from gpufs.io import read
from gpufs.io.source import DEFAULT_MAX_BYTES, SizeLimit
from gpufs.io.tables.records import Records
from tests.io import writers


def test_the_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10**7)
    (tmp_path / "a.svm").write_text("1 2000000000:1\n")
    for name in ("a.csv.gz", "a.xlsx", "a.svm"):
        with pytest.raises(ValueError, match=r"limit of 1 MB.*max_size"):
            read(tmp_path / name, max_size="1 MB")


def sparse_npz(file, shape):
    arrays = {"row": [0, 1], "col": [0, 1], "data": [1.0, 2.0], "shape": shape, "format": "coo"}
    with file.open("wb") as opened:
        np.savez(opened, **arrays)


def dense_npz(file):
    with zipfile.ZipFile(file, "w") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)}
        np.lib.format.write_array_header_1_0(member, header)


def sparse_h5ad(file):
    anndata = pytest.importorskip("anndata")
    import h5py

    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(sparse.csr_matrix(np.eye(4))).write_h5ad(file)
    with h5py.File(file, "r+") as opened:
        opened["X"].attrs["shape"] = (4, 10**9)


def repeated_string(file, store_schema):
    pyarrow = pytest.importorskip("pyarrow")
    notes = pyarrow.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 50_000])
    table = pyarrow.table({"note": notes})
    pytest.importorskip("pyarrow.parquet").write_table(table, file, store_schema=store_schema)


def shared_string(file):
    pd.DataFrame({"note": ["x" * 30_000] * 1000}).to_excel(file, engine="openpyxl")


def many_levels(file):
    levels = ",".join(f"v{k}" for k in range(20_000))
    header = f"@relation r\n@attribute a {{{levels}}}\n@attribute class {{u}}\n@data\n"
    file.write_text(header + "v1,u\n" * 10_000)


def declared_10x_h5(file):
    import h5py

    writers.write_h5(file.parent, np.eye(4, dtype=int)).rename(file)
    with h5py.File(file, "r+") as opened:
        for name in ("matrix/data", "matrix/indices"):
            del opened[name]
            opened.create_dataset(name, (10**9,), np.int32, chunks=True)


def empty_bed(file):
    writers.write_bed(file.parent, np.zeros((12_000, 1)))
    file.with_suffix(".bim").write_text("1 rs1 0 1 A G\n" * 12_000)
    with file.open("r+b") as opened:
        opened.truncate(3 + 3000 * 12_000)


def counts_10x(file):
    writers.write_folder(file.parent, np.eye(4, dtype=int), version=2)
    file.write_text(MTX.format("coordinate", "4 4 1000000000\n1 1 2"))


MTX = "%%MatrixMarket matrix {} real general\n{}\n"
HUGE = {
    "wide.npz": lambda file: sparse_npz(file, (4, 10**9)),
    "tall.npz": lambda file: sparse_npz(file, (2 * 10**9, 4)),
    "dense.npz": dense_npz,
    "a.h5ad": sparse_h5ad,
    "a.h5": declared_10x_h5,
    "a.bed": empty_bed,
    "matrix.mtx": counts_10x,
    "strings.parquet": lambda file: repeated_string(file, store_schema=False),
    "categories.parquet": lambda file: repeated_string(file, store_schema=True),
    "a.xlsx": shared_string,
    "a.arff": many_levels,
    "wide.mtx": lambda file: file.write_text(MTX.format("coordinate", "4 1000000000 1\n1 1 2")),
    "dense.mtx": lambda file: file.write_text(MTX.format("array", "50000 50000\n1")),
    "dense.mat": lambda file: savemat(file, {"X": np.zeros((2000, 2000))}, do_compression=True),
    "tall.mat": lambda file: savemat(file, {"X": sparse.csc_array((10**9, 2))}),
    "zeros.csv": lambda file: file.write_text(("0," * 999 + "0\n") * 2000),
}


@contextmanager
def peak_below(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", HUGE)
def test_what_a_file_would_become_is_refused_before_it_is_allocated(tmp_path, name):
    HUGE[name](tmp_path / name)
    with peak_below(10**8), pytest.raises(ValueError, match="limit of 10 MB"):
        read(tmp_path / name, max_size="10MB")


def write_sparse_h5ad(folder, counts):
    anndata = pytest.importorskip("anndata")
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(sparse.csr_matrix(counts)).write_h5ad(folder / "a.h5ad")
    return folder / "a.h5ad"


def write_sparse_npz(folder, counts):
    sparse.save_npz(folder / "a.npz", counts)
    return folder / "a.npz"


SPARSE = {**writers.TENX, "h5ad": write_sparse_h5ad, "npz": write_sparse_npz}


@pytest.mark.slow
@pytest.mark.parametrize("layout", SPARSE)
def test_a_sparse_file_counts_as_its_stored_entries(tmp_path, layout):
    """The synthetic counts take 8 MB as stored, 12 MB in float64 and 32 MB as a dense array."""
    rng = np.random.default_rng(0)
    counts = sparse.random_array((4000, 2000), density=0.125, rng=rng, format="csr")
    counts = (100 * counts).ceil().astype(np.int32)
    path = SPARSE[layout](tmp_path, counts)
    with pytest.raises(ValueError, match=r"at least 8[.\d]* MB, more than the limit of 7 MB"):
        read(path, max_size="7 MB")
    with peak_below(30 * 10**6):
        X = read(path, max_size="10 MB").X
    assert X.dtype == np.int32
    assert (counts != X).nnz == 0


def test_genotypes_count_as_one_byte_or_as_four_if_any_is_missing(tmp_path):
    pytest.importorskip("bed_reader")
    genotypes = np.random.default_rng(0).integers(0, 3, (2000, 2000)).astype(np.float32)
    bed = writers.write_bed(tmp_path, genotypes)
    read(bed)  # so that imports do not count
    with peak_below(7 * 10**6):
        assert read(bed, max_size="5 MB").X.nbytes == 4 * 10**6
    genotypes[-1, -1] = np.nan
    writers.write_bed(tmp_path, genotypes)
    with peak_below(7 * 10**6), pytest.raises(ValueError, match=r"at least 16[.\d]* MB"):
        read(bed, max_size="5 MB")
    with peak_below(19 * 10**6):
        assert read(bed, max_size="17 MB").X.nbytes == 16 * 10**6


def test_a_mat_file_of_bytes_counts_as_bytes(tmp_path):
    savemat(tmp_path / "a.mat", {"X": np.ones((2000, 2000), np.int8)}, do_compression=True)
    assert read(tmp_path / "a.mat", max_size="5 MB").X.shape == (2000, 2000)


def test_sparse_nominal_attributes_count_as_their_stored_indicators(save):
    attributes = "".join(f"@attribute g{j} {{a,b,c,d,e,f,g,h}}\n" for j in range(100))
    rows = "".join(f"{{{i % 100} b,100 {'uv'[i % 2]}}}\n" for i in range(2000))
    text = f"@relation r\n{attributes}@attribute class {{u,v}}\n@data\n{rows}"
    X = read(save(text), max_size="4 MB").X
    assert (X.shape, X.nnz) == ((2000, 800), 200_000)


def test_a_sparse_arff_file_stays_sparse(save):
    attributes = "".join(f"@attribute g{j} real\n" for j in range(30_000))
    rows = "".join(f"{{{i} 2.5,30000 {'uv'[i % 2]}}}\n" for i in range(20_000))
    text = f"@relation r\n{attributes}@attribute class {{u,v}}\n@data\n{rows}"
    study = read(save(text), max_size="10MB")
    assert (2.5 * sparse.eye_array(20_000, 30_000) != study.X).nnz == 0
    assert list(study.y) == ["u", "v"] * 10_000


def test_the_default_limit_takes_600_mb_of_genotypes():
    lines = ["0," * 299_999 + "0"] * 1000  # 2.4 GB as numbers
    assert len(Records.split(lines, ",", SizeLimit(DEFAULT_MAX_BYTES))) == 1000
