"""From bytes to text."""

import re

import pytest

from gpufs.io import read

TEXT = "id,ген один,белок,y\ns1,1.5,2,болен\ns2,2.5,3,здоров\n"


def test_another_encoding_gets_a_note_and_the_flag_reads_it(save):
    data = save(TEXT.encode("cp1251"))
    assert re.search(r"read as cp1252.*pass encoding", " ".join(read(data, target="y").notes))
    assert list(read(data, target="y", encoding="windows-1251").feature_names) == [
        "ген один",
        "белок",
    ]
    with pytest.raises(ValueError, match="not in the encoding given"):
        read(data, target="y", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_the_label_file_is_in_the_encoding_given_or_in_unicode(save, encoding):
    labels = save("id,y\ns2,здоров\ns1,болен\n".encode(encoding), "labels.csv")
    study = read(save(TEXT.encode("cp1251")), labels=labels, encoding="cp1251")
    assert list(study.y) == ["болен", "здоров"]


@pytest.mark.parametrize("name", ["kit™", "5 °C", "€", "TNF-α", "µg"])
def test_valid_utf8_is_read_as_that(save, name):
    assert list(read(save(f"{name},y\n1.5,a\n2.5,b\n"), target="y").feature_names) == [name]
