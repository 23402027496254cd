"""PLINK's .bed, .bim and .fam files, of synthetic genotypes."""

import gzip
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read
from gpufs.io.companions import list_files
from tests.io.writers import write_bed

pytest.importorskip("bed_reader")

GENOTYPES = np.array([[0, 1], [1, 2], [2, 0], [0, 0], [2, 1], [1, 0]])


@pytest.fixture
def bed(tmp_path):
    return write_bed(tmp_path, GENOTYPES)


def test_bytes_are_read_by_plinks_specification(bed):
    bed.write_bytes(bytes([0x6C, 0x1B, 0x01, 0b11011100, 0b00001111, 0b11100111, 0b00001111]))
    X = read(bed).X
    assert_array_equal(X.T, [[2, 0, np.nan, 0, 0, 0], [0, np.nan, 1, 0, 0, 0]])
    assert X.dtype == np.float32


def test_variants_are_named_for_the_counted_allele_and_described(bed):
    study = read(bed)
    assert list(study.feature_names) == ["rs0_A", "rs1_A"]
    assert {name: cells[1] for name, cells in study.feature_annotations.items()} == {
        "chromosome": "X",
        "variant": "rs1",
        "position": "101",
        "counted_allele": "A",
        "other_allele": "G",
    }
    assert list(read(bed, id_column="variant").feature_names) == ["rs0", "rs1"]


@pytest.mark.parametrize("name", ["a.v2.bed", "a.v2.bim", "a.v2.fam", "a.v2"])
def test_any_of_the_files_or_their_prefix_may_be_named(bed, tmp_path, name):
    files = {file.rename(file.with_stem("a.v2")) for file in list(tmp_path.iterdir())}
    assert_array_equal(read(tmp_path / name).X, GENOTYPES)
    assert files <= set(list_files(tmp_path / name))


def test_the_files_may_be_gzipped(bed, tmp_path, save):
    for file in list(tmp_path.iterdir()):
        save(gzip.compress(file.read_bytes()), f"{file.name}.gz")
        file.unlink()
    assert_array_equal(read(tmp_path / "a.bed.gz").X, GENOTYPES)


def test_a_measured_phenotype_and_an_unknown_sex(tmp_path):
    bed = write_bed(tmp_path, GENOTYPES, [0, 1.5, -9, "NA", 2, 1])
    fam = bed.with_suffix(".fam")
    fam.write_text(fam.read_text().replace("s1 0 0 1", "s1 0 0 -9").replace(" ", "\t"))
    study = read(bed, drop_unlabeled=True)
    assert (list(study.y), list(study.sample_ids)) == ([0, 1.5, 2, 1], ["s0", "s1", "s4", "s5"])
    assert_array_equal(study.annotations["SEX"], [np.nan, np.nan, 1, 2])


def test_a_phenotype_file_is_joined_by_individual(tmp_path, save):
    bed = write_bed(tmp_path, GENOTYPES, [-9] * 6)
    assert read(bed).y is None
    rows = "".join(f"f{i // 3} s{i} {170.5 + i}\n" for i in reversed(range(6)))
    study = read(bed, labels=save("FID IID height\n" + rows, "a.pheno"), target="height", na=-9)
    assert (list(study.y), study.X.dtype) == ([170.5 + i for i in range(6)], np.int8)


def test_a_genotype_that_na_names_is_missing_in_float32(bed):
    X = read(bed, na=0).X
    assert_array_equal(X, np.where(GENOTYPES == 0, np.nan, GENOTYPES))
    assert X.dtype == np.float32


@pytest.mark.parametrize(
    ("removed", "named", "message"),
    [
        (".fam", ".bed", "needs a.fam beside it"),
        (".bim", ".bed", "needs a.bim beside it"),
        (".bed", ".fam", "holds no genotypes. They would be in a.bed"),
    ],
)
def test_a_missing_companion_is_named(bed, removed, named, message):
    bed.with_suffix(removed).unlink()
    with pytest.raises(ValueError, match=message):
        read(bed.with_suffix(named))


def without_last_line(data):
    return b"".join(data.splitlines(keepends=True)[:-1])


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda data: data[:-1], "has 6 bytes, but the 6 samples .* 2 variants .* need 7"),
        (".bed", lambda data: b"", "does not start as a PLINK"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "sample-major.*--make-bed"),
        (".bim", without_last_line, "has 7 bytes, .* 1 variants of its .bim file need 5"),
        (".bim", lambda data: data[:-5], "line 2 of a.bim has 4 columns"),
        (".fam", without_last_line, "more samples than the 5 of its .fam"),
        (".fam", lambda data: data * 2, "the 12 samples of its .fam"),
        (".fam", lambda data: b"", "a.fam is empty"),
    ],
)
def test_damage_is_explained(bed, suffix, damage, message):
    file = bed.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match=f"a.bed: .*{message}"):
        read(bed)


def test_the_missing_extra_is_named(bed, monkeypatch):
    monkeypatch.setitem(sys.modules, "bed_reader", None)
    with pytest.raises(ImportError, match="`plink` extra: pip install bed_reader"):
        read(bed)


def test_the_first_of_several_phenotypes_is_read(tmp_path):
    bed = write_bed(tmp_path, GENOTYPES, [1, 2, 2, 1, 1, 2])
    fam = bed.with_suffix(".fam")
    lines = [f"{line} 0.5 7\n" for line in fam.read_text().splitlines()]
    fam.write_text("".join(lines))
    study = read(bed)
    assert list(study.y) == [1, 2, 2, 1, 1, 2]
    assert "a.fam has 3 phenotypes, and only the first is read." in study.notes
    fam.write_text("".join(lines[:-1]) + lines[-1].replace(" 0.5", ""))
    with pytest.raises(ValueError, match=r"line 6 of a\.fam has 7 columns, but needs 8"):
        read(bed)


@pytest.mark.parametrize(("mode", "name"), [(1, "b.pgen"), (2, "b.pgen"), (0x10, "b.bed")])
def test_plink_2s_format_is_named(save, mode, name):
    with pytest.raises(ValueError, match=r"PLINK 2's \.pgen format.*--make-bed"):
        read(save(bytes([0x6C, 0x1B, mode, 1, 0, 0, 0]), name))
