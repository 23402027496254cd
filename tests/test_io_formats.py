import gzip
import pickle
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import arff

from gpufs import QPFS
from gpufs.io import read

X, Y = np.array([[1.5, 0], [2, np.nan], [0, 7]]), ["u", "v", "u"]
TEXTS = {
    "a.gct": """#1.2
2\t3
Name\tDescription\ts1\ts2\ts3
g1\t12\t1.5\t2\t0
g2\tna\t0\t\t7
""",
    "b.gct": """#1.3
2\t3\t1\t1
id\tpos\ts1\ts2\ts3
y\tna\tu\tv\tu
g1\t9\t1.5\t2\t0
g2\t8\t0\tNaN\t7
""",
    "a.res": """Description\tAccession\ts1\t\ts2\t\ts3

2
d\tg1\t1.5\tP\t2\tA\t0\tA
d\tg2\t0\tA\t\tM\t7\tP
""",
    "a.txt": """!Series_title\t"t"
!Sample_characteristics_ch1\t"y: u"\t"age: 5"\t"y: u"
!Sample_characteristics_ch1\t"age: 7"\t"y: v"\t""
!series_matrix_table_begin
"ID_REF"\t"s1"\t"s2"\t"s3"
"g1"\t1.5\t2\t0
"g2"\t0\tnull\t7
!series_matrix_table_end
""",
    "a.arff": """% a comment
@relation r
@attribute g1 integer
@attribute class {u,v}
@attribute t string
@attribute g2 real
@data
1.5,u,'a b',0
2,v,c,?
{2 d,3 7}
""",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in {**TEXTS, "a.cls": "3 2 1\n# v u\n1 0 1\n"}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def assert_small(study):
    assert_array_equal(study.X.toarray() if sparse.issparse(study.X) else study.X, X)
    assert (list(study.y), list(study.feature_names)) == (Y, ["g1", "g2"])


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_text_formats(folder, name, zipped):
    options = {"labels": folder / "a.cls"} if name in ("a.gct", "a.res") else {"target": "Y"}
    if zipped:
        (folder / f"{name}.gz").write_bytes(
            gzip.compress(TEXTS[name].replace("\n", "\r\n").encode())
        )
    assert_small(read(folder / (name + ".gz" * zipped), **({} if "arff" in name else options)))


def test_a_nominal_attribute_becomes_indicators(tmp_path):
    text = "@relation r\n@attribute a {x,y,z}\n@attribute b {no,yes}\n@attribute c {0,1}\n"
    text += "@data\nz,yes,0\n?,no,1\n"
    (tmp_path / "a.arff").write_text(text)
    study = read(tmp_path / "a.arff")
    assert list(study.feature_names) == ["a=x", "a=y", "a=z", "b"]
    assert_array_equal(study.X, [[0, 0, 1, 1], [np.nan, np.nan, np.nan, 0]])


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_keeps_its_own_indices(tmp_path, first):
    (file := tmp_path / "data").write_text(f"+1 {first}:0.5 3:2\n-1 2:1\n")
    study = read(file)
    assert dict(zip(study.feature_names, study.X.toarray()[0], strict=True))["3"] == 2
    assert (study.feature_names[0], list(study.y)) == (str(first), [1, -1])
    file.write_text("1 1:2\n1 1:x\n")
    with pytest.raises(ValueError, match="line 2 is not"):
        read(file)


@pytest.mark.parametrize("matrix", [X, X.T])
def test_npz(tmp_path, matrix):
    np.savez(tmp_path / "a.npz", X=matrix, y=Y, feature_names=["g1", "g2"])
    assert_small(read(tmp_path / "a.npz"))


def test_sparse_npz(folder):
    sparse.save_npz(folder / "a.npz", sparse.csc_array(X))
    assert_array_equal(read(folder / "a.npz", labels=folder / "a.cls").X.toarray(), X)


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


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.array([Trap()] * 3))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Trap()))
    for name in ("a.npz", "b.npz"):
        with pytest.raises(ValueError, match="pickle"):
            read(tmp_path / name)


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    with pytest.raises(ImportError, match="pip install pyarrow"):
        read(tmp_path / "a.parquet")


def test_the_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10**7)
    (tmp_path / "a.svm").write_text("1 2000000000:1\n")
    for name in ("a.csv.gz", "a.xlsx", "a.svm"):
        with pytest.raises(ValueError, match=r"limit of 1 MB.*--max-size"):
            read(tmp_path / name, max_size="1 MB")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.gct", "2\t3\n", "5\t3\n", "declares 5 genes but holds 2"),
        ("a.gct", "1.5", "x", r"line 4, column 3 \('s1'\) has 'x'"),
        ("a.res", "\t7\tP", "", "line 5 has 6 columns"),
        ("a.txt", "!series_matrix_table_end", "", "may be cut short"),
        ("a.arff", "1.5", "x", "line 8"),
    ],
)
def test_damage_is_explained(folder, name, old, new, message):
    (folder / name).write_text(TEXTS[name].replace(old, new))
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(folder / name)


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_cut_anywhere_reads_or_gets_a_message(folder, name):
    for length in range(len(TEXTS[name])):
        (folder / name).write_text(TEXTS[name][:length])
        with suppress(ValueError):
            assert read(folder / name).X.ndim == 2


def test_gct_and_res_give_the_same_genes(data_folder):
    files = data_folder / "files"
    gct, res = (
        read(files / f"all_aml_test.{k}", labels=files / "all_aml_test.cls") for k in ("gct", "res")
    )
    expected = pd.read_csv(files / "all_aml_test.gct", sep="\t", skiprows=2, index_col=[0, 1])
    for study in (gct, res):
        assert_array_equal(study.X, expected.T)
        assert list(study.feature_names) == list(expected.index.get_level_values(0))
        assert list(study.y) == ["ALL"] * 21 + ["AML"] * 14


def test_golubs_table_equals_its_training_rows(data_folder):
    files, stored = data_folder / "files", dict(np.load(data_folder / "golub.npz"))
    study = read(files / "data_set_ALL_AML_train.csv", labels=files / "actual.csv")
    X, y = stored["X"][stored["is_train"]], stored["y"][stored["is_train"]]
    assert_array_equal(QPFS().fit(study.X, study.y).order_, QPFS().fit(X, y).order_)
    assert study.feature_names[0] == "AFFX-BioB-5_at"


@pytest.mark.parametrize(
    ("file", "target", "name"),
    [
        ("ramaswamy-2001_database.txt", None, "gcm_desouto_1363"),
        ("test_colon_s3.csv", "class", "colon_discrete"),
    ],
)
def test_real_tables_equal_their_arrays(data_folder, load, file, target, name):
    study, (X, y) = read(data_folder / "files" / file, target=target), load(name)
    assert_allclose(study.X, X, rtol=1e-6)
    assert_array_equal(pd.factorize(study.y)[0], pd.factorize(y)[0])


def test_a_real_arff_file_equals_scipys_reading(data_folder):
    file = data_folder / "files" / "arrhythmia.arff"
    study, expected = read(file), pd.DataFrame(arff.loadarff(file)[0]).astype(float)
    assert_array_equal(np.c_[study.X, study.y], expected)


def test_a_real_series_matrix(data_folder):
    file = data_folder / "files" / "GSE51280_series_matrix.txt.gz"
    study = read(file, target="clinicalbenefit")
    assert_array_equal(study.X, pd.read_csv(file, sep="\t", comment="!", index_col=0).T)
    assert study.y[:7].tolist() == [0, 1, 0, 1, 1, 0, 1]
