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
from gpufs.io.limits import DEFAULT_MAX_BYTES, Limit
from gpufs.io.tables.records import Records


def test_the_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10**7)
    (tmp_path / "a.svm").write_text("1 2000000000:1\n")
    for name in ("a.csv.gz", "a.xlsx", "a.svm"):
        with pytest.raises(ValueError, match=r"limit of 1 MB.*--max-size"):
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


MTX = "%%MatrixMarket matrix {} real general\n{}\n"
HUGE = {
    "wide.npz": lambda file: sparse_npz(file, (4, 10**9)),
    "tall.npz": lambda file: sparse_npz(file, (2 * 10**9, 4)),
    "dense.npz": dense_npz,
    "a.h5ad": sparse_h5ad,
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


def test_a_sparse_arff_file_stays_sparse(save):
    attributes = "".join(f"@attribute g{j} real\n" for j in range(30_000))
    rows = "".join(f"{{{i} 2.5,30000 {'uv'[i % 2]}}}\n" for i in range(20_000))
    text = f"@relation r\n{attributes}@attribute class {{u,v}}\n@data\n{rows}"
    study = read(save(text), max_size="10MB")
    assert (2.5 * sparse.eye_array(20_000, 30_000) != study.X).nnz == 0
    assert list(study.y) == ["u", "v"] * 10_000


def test_the_default_limit_takes_600_mb_of_genotypes():
    lines = ["0," * 299_999 + "0"] * 1000  # 2.4 GB as numbers
    assert len(Records.split(lines, ",", Limit(DEFAULT_MAX_BYTES))) == 1000
