"""Telling formats apart, and explaining damage."""

import gzip
import pickle
import sys
from contextlib import suppress

import numpy as np
import pytest

from gpufs.io import read
from tests.io.formats.small import TEXTS, X, assert_small


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_text_formats(folder, name, zipped):
    options = {"labels": folder / "a.cls"} if name in ("a.gct", "a.res") else {"target": "Y"}
    if zipped:
        (folder / f"{name}.gz").write_bytes(
            gzip.compress(TEXTS[name].replace("\n", "\r\n").encode())
        )
    assert_small(read(folder / (name + ".gz" * zipped), **({} if "arff" in name else options)))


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


@pytest.mark.parametrize("name", TEXTS)
def test_a_format_is_known_by_its_contents(folder, save, name):
    labels = save((folder / "a.cls").read_text(), "classes.txt")
    assert_small(read(save(TEXTS[name], "download.txt"), labels=labels))


def test_a_table_may_begin_as_a_binary_format_does(save):
    assert list(read(save("PAR1,y\n1.5,a\n2.5,b\n"), target="y").feature_names) == ["PAR1"]
