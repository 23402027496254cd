"""Seeded properties: what is written reads back, and what is mutated gets a message."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from scipy.io import mmwrite, savemat
from sklearn.datasets import dump_svmlight_file

from gpufs.io import read
from tests.io import writers
from tests.io.formats.small import TEXTS
from tests.io.formats.test_plink import RAW


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_come_back(save, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 40, 2)
    values = (rng.normal(size=(n, p)) * 10.0 ** rng.integers(-8, 8, p)).round(
        rng.choice([0, 5, 12])
    )
    values[rng.random((n, p)) < 0.1] = np.nan
    names = ["".join(rng.choice(list("gé,;\" '#|"), 4)).strip() + f"g{j}" for j in range(p)]
    frame = pd.DataFrame(values, [f"s{i}" for i in range(n)], names).assign(y=np.arange(n) % 2)
    style = [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}][seed % 3]
    study = read(save((frame.T if seed % 2 else frame).to_csv(**style)), target="y")
    assert_allclose(study.X, values, rtol=1e-12)
    assert (list(study.feature_names), list(study.y)) == (names, list(frame.y))


def tabs(frame, **options):
    return frame.to_csv(sep="\t", lineterminator="\n", **options)


def with_calls(tall):
    names = "".join(f"\t{sample}\t" for sample in tall)
    rows = [f"about\t{gene}" + "".join(f"\t{v}\tP" for v in row) for gene, row in tall.iterrows()]
    return "\n".join([f"Description\tAccession{names}", "", str(len(tall)), *rows])


def as_arff(wide, is_sparse):
    lines = ["@relation r", "@attribute sample string"]
    lines += [f"@attribute {gene} real" for gene in wide] + ["@data"]
    for sample, row in wide.iterrows():
        cells = [sample, *("?" if np.isnan(value) else str(value) for value in row)]
        pairs = [f"{j} {cell}" for j, cell in enumerate(cells) if cell != "0.0"]
        lines.append("{" + ",".join(pairs) + "}" if is_sparse else ",".join(cells))
    return "\n".join(lines)


def as_plink(wide):
    about = {"FID": "f", "IID": wide.index, "PAT": 0, "MAT": 0, "SEX": 1, "PHENOTYPE": -9}
    return pd.DataFrame(about, wide.index).join(wide).to_csv(sep=" ", index=False, na_rep="NA")


def named_arrays(wide, turned):
    matrix = wide.to_numpy().T if turned else wide.to_numpy()
    return {"X": matrix, "feature_names": list(wide.columns), "sample_ids": list(wide.index)}


def write_mtx(wide, file):
    with file.open("wb") as opened:
        mmwrite(opened, sparse.coo_array(wide.to_numpy().T))
    file.with_name("genes.tsv").write_text("\n".join(wide.columns))
    file.with_name("barcodes.tsv").write_text("\n".join(wide.index))


def write_h5ad(wide, file):
    anndata = pytest.importorskip("anndata")
    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in wide.axes)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(wide.to_numpy(), obs, var).write_h5ad(file)


def write_parquet(frame, file):
    pytest.importorskip("pyarrow")
    frame.to_parquet(file)


GEO = "!Series_title\tt\n!series_matrix_table_begin\n{}!series_matrix_table_end\n"
# These get the table, which may be turned, and a path.
EITHER_WAY = {
    "commas.csv": lambda frame, file: frame.to_csv(file),
    "tabs.tsv": lambda frame, file: frame.to_csv(file, sep="\t"),
    "european.csv": lambda frame, file: frame.to_csv(file, sep=";", decimal=","),
    "bars.txt": lambda frame, file: frame.to_csv(file, sep="|"),
    "spaces.txt.gz": lambda frame, file: frame.to_csv(file, sep=" ", na_rep="NA"),
    "a.xlsx": lambda frame, file: frame.to_excel(file),
    "a.parquet": write_parquet,
}
ONE_WAY = {
    "a.gct": lambda wide, file: file.write_text(
        "#1.3\n{}\t{}\t0\t0\n".format(*wide.T.shape) + tabs(wide.T)
    ),
    "a.res": lambda wide, file: file.write_text(with_calls(wide.T)),
    "geo.txt": lambda wide, file: file.write_text(GEO.format(tabs(wide.T))),
    "dense.arff": lambda wide, file: file.write_text(as_arff(wide, is_sparse=False)),
    "sparse.arff": lambda wide, file: file.write_text(as_arff(wide, is_sparse=True)),
    "a.raw": lambda wide, file: file.write_text(as_plink(wide)),
    "a.npz": lambda wide, file: np.savez(file, **named_arrays(wide, turned=False)),
    "turned.npz": lambda wide, file: np.savez(file, **named_arrays(wide, turned=True)),
    "a.mat": lambda wide, file: savemat(file, named_arrays(wide, turned=False)),
    "turned.mat": lambda wide, file: savemat(file, named_arrays(wide, turned=True)),
    "matrix.mtx": write_mtx,
    "a.h5ad": write_h5ad,
}


def random_study(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(4, 12), rng.integers(13, 30)
    values = (rng.normal(size=(n, p)) * 10.0 ** rng.integers(-3, 5, p)).round(6)
    values[rng.random((n, p)) < 0.3] = 0
    values[rng.random((n, p)) < 0.05] = np.nan
    wide = pd.DataFrame(values + 0, [f"s{i}" for i in range(n)], [f"g{j}" for j in range(p)])
    return wide, pd.Series(rng.permutation(n) % 2, wide.index, name="y")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "turned"), [*product(EITHER_WAY, [False, True]), *product(ONE_WAY, [False])]
)
def test_a_study_reads_back_from_every_format(tmp_path, name, turned, seed):
    wide, y = random_study(seed)
    (EITHER_WAY | ONE_WAY)[name](wide.T if turned else wide, tmp_path / name)
    y[::-1].to_csv(tmp_path / "labels.csv", index_label="sample")
    study = read(tmp_path / name, labels=tmp_path / "labels.csv")
    assert_allclose(study.X.toarray() if sparse.issparse(study.X) else study.X, wide, rtol=1e-12)
    assert (list(study.feature_names), list(study.sample_ids)) == (list(wide), list(wide.index))
    assert list(study.y) == list(y)


@pytest.mark.parametrize("seed", range(3))
def test_a_study_reads_back_from_libsvm(tmp_path, seed):
    wide, y = random_study(seed)
    dump_svmlight_file(wide.fillna(1), y, str(tmp_path / "data"), comment="synthetic")
    study = read(tmp_path / "data")
    assert_allclose(study.X.toarray(), wide.fillna(1), rtol=1e-12)
    assert list(study.y) == list(y)


def random_counts(rng):
    """Return synthetic counts, cells by genes, with an empty cell and an empty gene."""
    n, p = rng.integers(3, 40, 2)
    counts = rng.poisson(0.4, (n, p)) * 10 ** rng.integers(0, 7, p)
    counts[rng.integers(n)] = 0
    counts[:, rng.integers(p)] = 0
    return counts


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("layout", writers.TENX)
def test_counts_read_back_from_every_10x_layout(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    counts = random_counts(rng)
    n, p = counts.shape
    y = pd.Series(rng.permutation(n) % 2, writers.barcodes(n), name="Cluster")
    y.sample(frac=1, random_state=seed).to_csv(tmp_path / "clusters.csv", index_label="Barcode")
    study = read(writers.TENX[layout](tmp_path, counts), labels=tmp_path / "clusters.csv")
    assert (study.X.format, study.X.dtype, study.X.indices.dtype) == ("csr", np.int32, np.int32)
    assert_array_equal(study.X.toarray(), counts)
    assert (list(study.sample_ids), list(study.y)) == (list(y.index), list(y))
    assert list(study.feature_names) == writers.symbols(p)
    assert list(study.feature_annotations["gene_ids"]) == writers.gene_ids(p)


@pytest.mark.parametrize("seed", range(12))
def test_a_bed_file_reads_as_the_raw_file_of_the_same_genotypes(tmp_path, seed):
    pytest.importorskip("bed_reader")
    rng = np.random.default_rng(seed)
    genotypes = rng.integers(0, 3, (5 + seed, rng.integers(1, 30))).astype(float)
    has_missing = seed % 3 == 0
    if has_missing:
        genotypes.flat[rng.integers(genotypes.size, size=3)] = np.nan
    phenotypes = [1, 2, *rng.choice([1, 2, 0, -9], len(genotypes) - 2)]
    bed = writers.write_bed(tmp_path, genotypes, phenotypes)
    assert_array_equal(read(bed, target="IID").X, genotypes)

    study = read(bed, drop_unlabeled=True)
    raw = read(writers.write_raw(tmp_path, genotypes, phenotypes), drop_unlabeled=True)
    assert study.X.dtype == (np.float32 if has_missing else np.int8)
    for name in ("X", "y", "sample_ids", "feature_names", "annotations"):
        assert_equal(getattr(study, name), getattr(raw, name))


def as_float64(X):
    return (X.toarray() if sparse.issparse(X) else X).astype(np.float64)


BINARY = {
    "a.npz": lambda wide, file: np.savez(file, X=wide.to_numpy()),
    "sparse.npz": lambda wide, file: sparse.save_npz(file, sparse.csc_array(wide.to_numpy())),
    "a.mat": lambda wide, file: savemat(file, {"X": wide.to_numpy()}),
    "a.h5ad": write_h5ad,
    "a.parquet": write_parquet,
    "turned.parquet": lambda wide, file: write_parquet(wide.T, file),
}


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("name", BINARY)
def test_a_binary_format_keeps_a_narrow_type(tmp_path, name, dtype):
    wide, y = random_study(0)
    wide = wide.fillna(0).clip(-100, 100).astype(dtype)
    BINARY[name](wide, tmp_path / name)
    y.to_csv(tmp_path / "labels.csv", index_label="sample")
    study = read(tmp_path / name, labels=tmp_path / "labels.csv", na=-999)
    assert study.X.dtype == dtype
    assert_array_equal(as_float64(study.X), wide)


WIDE = '# about\nid,g1,"g 2",y\ns1,1.5,2,u\ns2,3,NA,v\n#s3,5,6,u\n'
TALL = "gene\tnote\ts1\ts2\ts3\ny\t\tu\tv\tu\ng1\ta b\t1,5\t2\t0\ng2\t\t0\t\t7\ng3\tc\t1\t1\t4\n"
MUTATED = {**TEXTS, "a.raw": RAW, "wide.csv": WIDE, "tall.tsv": TALL, "a.svm": "1 1:2\n0 2:3.5\n"}
LABEL_FILES = {
    "labels.csv": "id,y\ns1,u\ns2,v\ns3,u\n",
    "classes.cls": "3 2 1\n# u v\n0 1 0\n",
    "profiles.cls": "#numeric\n#y\n1 2.5 3\n#z\n4 5 6\n",
}
PIECES = [*"\t\n\r ,;\"'#%{}:?\\!@.-e09é²", "", "NA", "inf", "1e999", "\n\n", "99999999999"]


def mutate(text, rng):
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(text) + 1)
        stop = start + rng.choice([0, 0, 1, 1, 3, 12, 60])
        text = text[:start] + rng.choice(PIECES) + text[stop:]
    return text


@pytest.mark.filterwarnings("ignore:These (labels|classes)")
@pytest.mark.parametrize("name", ["matrix.mtx", "genes.tsv", "barcodes.tsv", "a.bim", "a.fam"])
def test_a_mutated_companion_gives_a_result_or_a_message_of_our_own(tmp_path, name):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 3, (5, 4))
    if name.startswith("a."):
        pytest.importorskip("bed_reader")
        data = writers.write_bed(tmp_path, values)
    else:
        data = writers.write_folder(tmp_path, values, version=2)
    clean = (tmp_path / name).read_text()
    n_read = 0
    for _ in range(150):
        text = mutate(clean, rng)
        (tmp_path / name).write_bytes(text.encode())
        try:
            study = read(data, drop_unlabeled=True)
        except ValueError as error:
            cause = error.__cause__
        else:
            cause = None
            n_read += 1
            assert study.X.shape[1] == len(study.feature_names)
        assert cause is None, text
    assert n_read > 0


@pytest.mark.filterwarnings("ignore:These (labels|classes)")
@pytest.mark.parametrize("name", MUTATED | LABEL_FILES)
def test_mutated_text_gives_a_result_or_a_message_of_our_own(save, name):
    rng = np.random.default_rng(0)
    clean_data, clean_labels = save(TALL, "data.tsv"), save(LABEL_FILES["labels.csv"], "y.csv")
    choices = [{}, {"target": "y"}, {"labels": clean_labels}]
    n_read = 0
    for _ in range(150):
        text = mutate((MUTATED | LABEL_FILES)[name], rng)
        data, options = save(text, name), choices[rng.integers(3)]
        if name in LABEL_FILES:
            data, options = clean_data, options | {"labels": data}
        try:
            study = read(data, drop_unlabeled=True, **options)
        except ValueError as error:
            cause = error.__cause__  # which is set when an unforeseen error is passed on
        else:
            cause = None
            n_read += 1
            assert study.X.shape[1] == len(study.feature_names)
            assert all(len(cells) == study.X.shape[0] for cells in study.annotations.values())
        assert cause is None, text
    assert n_read > 0
