import io
import re
import zipfile

import pandas as pd
import pytest

from gpufs.io import read
from tests.io.clean import TALL, WIDE, assert_clean


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "book.xlsx") as book:
        pd.DataFrame(["Exported today"]).to_excel(book, sheet_name="cover")
        WIDE.to_excel(book, sheet_name="wide", startrow=2, startcol=1)
        book.sheets["wide"]["B1"] = "A title"
        TALL.to_excel(book, sheet_name="tall", na_rep="#N/A")
    WIDE[["Diagnosis"]].to_excel(labels := tmp_path / "labels.xlsx")
    assert_clean(read(file, target="Diagnosis"))
    assert_clean(read(file, sheet="Tall", labels=labels))
    with pytest.raises(ValueError, match="no sheet 'x', only 'cover', 'wide', 'tall'"):
        read(file, sheet="x")


def test_a_formula_without_a_saved_value_gets_a_warning(tmp_path):
    WIDE.assign(MYC="=B2+1").to_excel(tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="no saved value, first in cell E2"):
        read(tmp_path / "a.xlsx", target="Diagnosis")


def test_a_formula_that_was_saved_as_zero_gets_a_warning(tmp_path):
    WIDE.assign(MYC="=B2+1").to_excel(written := io.BytesIO(), engine="openpyxl")
    with zipfile.ZipFile(written) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", old.read(name)))
    with pytest.warns(UserWarning, match="first in cell E2, and read as 0"):
        read(tmp_path / "a.xlsx", target="Diagnosis")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "a.xlsx", engine="openpyxl") as book:
        WIDE.to_excel(book, sheet_name="final")
        WIDE.assign(extra=0.5).to_excel(book, sheet_name="draft")
        book.sheets["draft"].sheet_state = "hidden"
    assert_clean(read(file, target="Diagnosis"))
    assert read(file, target="Diagnosis", sheet="draft").X.shape == (6, 5)
