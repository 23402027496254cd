"""PLINK's phenotype files, beside .bed and .raw files of synthetic genotypes."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read
from tests.io.writers import write_bed, write_raw

GENOTYPES = np.array([[0, 1], [1, 2], [2, 0], [0, 0], [2, 1], [1, 0]])
REPEATING = ["f0 1", "f0 2", "f0 3", "f1 1", "f1 2", "f1 3"]
UNIQUE = ["f0 1", "f0 2", "f0 3", "f1 4", "f1 5", "f1 6"]
SHUFFLED = [4, 0, 5, 2, 3, 1]


@pytest.fixture(params=["bed", "raw"])
def genotypes(request, tmp_path):
    """Return a function that writes the genotypes of samples with a given "FID IID" each."""

    def write(ids):
        if request.param == "bed":
            pytest.importorskip("bed_reader")
            data = write_bed(tmp_path, GENOTYPES)
            samples = data.with_suffix(".fam")
        else:
            data = samples = write_raw(tmp_path, GENOTYPES)
        samples.write_text(re.sub(r"f\d s(\d)", lambda old: ids[int(old[1])], samples.read_text()))
        return data

    return write


def rows(ids, values):
    return "".join(f"{ids[i]} {values[i]}\n" for i in SHUFFLED)


@pytest.mark.parametrize("target", [None, "T"])
@pytest.mark.parametrize(("header", "separator"), [("FID IID T", " "), ("#FID IID T", "\t")])
@pytest.mark.parametrize("ids", [REPEATING, [f"f{i} 1" for i in range(6)]])
def test_iids_that_repeat_are_joined_with_their_families(
    genotypes, save, ids, header, separator, target
):
    text = f"{header}\n{rows(ids, [1, 1, 1, 2, 2, 2])}".replace(" ", separator)
    study = read(genotypes(ids), labels=save(text, "a.pheno"), target=target)
    assert (list(study.y), list(study.sample_ids)) == ([1, 1, 1, 2, 2, 2], ids)


def test_a_namesake_in_another_family_gives_no_label(genotypes, save):
    text = "FID IID T\nf9 1 2\n" + rows(UNIQUE, [1, 1, 1, 2, 2, 2])
    assert list(read(genotypes(UNIQUE), labels=save(text, "a.pheno")).y) == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("header", "ids", "message"),
    [
        ("FID IID T\n", [f"x{pair}" for pair in REPEATING], "no label in a.pheno: 'f0 1'"),
        ("#IID T\n", "123123", "no label in a.pheno: 'f0 1'"),
        ("", REPEATING, "a.pheno starts with a sample's FID and IID. Put a header"),
    ],
)
def test_a_phenotype_file_never_goes_by_position(genotypes, save, header, ids, message):
    labels = save(header + rows(ids, [1, 1, 1, 2, 2, 2]), "a.pheno")
    with pytest.raises(ValueError, match=message):
        read(genotypes(REPEATING), labels=labels)


@pytest.mark.parametrize(("header", "ids"), [("FID IID T", UNIQUE), ("#IID T", "123456")])
@pytest.mark.parametrize(
    ("values", "known"),
    [
        ([1, -9, 2, 0, "NA", 2], [1, 2, 2]),
        ([1, -9, 0, 0, 1, 1], [1, 0, 0, 1, 1]),
        ([1.5, "-9.0", 2, 0, 1, 2], [1.5, 2, 0, 1, 2]),
    ],
)
def test_unknown_phenotypes_are_missing(genotypes, save, header, ids, values, known):
    labels = save(f"{header}\n{rows(ids, values)}", "a.pheno")
    assert list(read(genotypes(UNIQUE), labels=labels, drop_unlabeled=True).y) == known
    with pytest.raises(ValueError, match=r"no label in a.pheno: '2'"):
        read(genotypes(UNIQUE), labels=labels)


def test_a_covariate_may_be_zero_but_not_minus_nine(genotypes, save):
    text = "FID IID T stage\n" + rows(UNIQUE, ["1 0", "1 1", "1 2", "2 -9", "2 0", "2 1"])
    study = read(genotypes(UNIQUE), labels=save(text, "a.pheno"), target="T")
    assert_array_equal(study.annotations["stage"], [0, 1, 2, np.nan, 0, 1])


def test_minus_nine_is_a_value_in_other_label_files(genotypes, save):
    labels = save("id change\n" + rows("123456", [-9, 0, 1, 2, 4, 7]), "labels.txt")
    assert list(read(genotypes(UNIQUE), labels=labels).y) == [-9, 0, 1, 2, 4, 7]
