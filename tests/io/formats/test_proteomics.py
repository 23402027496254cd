"""The exports of Olink and DIA-NN, with made-up values."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read

OLINK = """\
Project 12,NPX Signature 1.5,,,,,
NPX data,,,,,,
Panel,Inflammation,Inflammation,Inflammation,Inflammation,Inflammation,Inflammation
Assay,IL8,VEGFA,CD8A,Plate ID,QC Warning,QC Deviation from median
Uniprot ID,P1,P2,P3,,,Inc Ctrl
OlinkID,OID1,OID2,OID3,,,
,,,,,,
A1,5.5,9.25,-0.5,first,Pass,0.01
A2,6.5,,1.5,first,Warning,0.4
A3,7.5,8.75,2.5,second,Pass,-0.02
,,,,,,
LOD,1.5,0.5,0.25,,,
Missing Data freq.,0%,33%,33%,,,
Normalization,Intensity,Intensity,Intensity,,,
"""
RUNS = [f"D:\\raw\\run {k}.raw" for k in range(4)]
RUN_LABELS = "run,status\n" + "".join(f"{RUNS[k]},{'ab'[k // 2]}\n" for k in (3, 0, 2, 1))


@pytest.mark.parametrize("form", ["commas", "semicolons", "workbook"])
def test_olinks_wide_export(save, form):
    content = OLINK.replace(",", ";").replace(".", ",") if form == "semicolons" else OLINK
    if form == "workbook":
        rows = pd.DataFrame(csv.reader(OLINK.splitlines()))
        rows.to_excel(book := io.BytesIO(), header=False, index=False)
        content = book.getvalue()
    study = read(save(content), labels=save("id,status\nA3,ill\nA1,well\nA2,ill\n", "labels.csv"))
    assert_array_equal(study.X, [[5.5, 9.25, -0.5], [6.5, np.nan, 1.5], [7.5, 8.75, 2.5]])
    assert list(study.feature_names) == ["IL8", "VEGFA", "CD8A"]
    assert list(study.y) == ["well", "ill", "ill"]
    assert list(study.annotations["Plate ID"]) == ["first", "first", "second"]


@pytest.mark.parametrize("counts", [{}, {"N.Sequences": 7, "N.Proteotypic.Sequences": 5}])
def test_dia_nns_matrix_of_protein_groups(save, counts):
    values = np.arange(1, 33).reshape(8, 4) * 1.5e5
    values[::2, 1:] = np.nan
    groups = ["P0;Q0", *(f"P{k}" for k in range(1, 8))]
    names = {
        "Protein.Group": groups,
        "Protein.Ids": groups,
        "Protein.Names": [f"G{k}_HUMAN" for k in range(8)],
        "Genes": [*(f"G{k}" for k in range(7)), ""],
        "First.Protein.Description": [f"Protein {k}, mitochondrial" for k in range(8)],
    }
    table = pd.DataFrame(names | counts | dict(zip(RUNS, values.T, strict=True)))
    data = save(table.to_csv(sep="\t", index=False), "report.pg_matrix.tsv")
    labels = save(RUN_LABELS, "labels.csv")
    study = read(data, labels=labels)
    assert_array_equal(study.X, values.T)
    assert (list(study.feature_names), list(study.y)) == (groups, list("aabb"))
    assert list(read(data, features_in="rows").sample_ids) == RUNS
    by_gene = read(data, labels=labels, id_column="Genes")
    assert list(by_gene.feature_names) == [*names["Genes"][:7], "P7"]


def test_dia_nns_long_report_is_refused(save):
    lines = ["File.Name\tRun\tProtein.Group\tPG.Quantity\tPrecursor.Id\tPrecursor.Quantity\tRT"]
    for k, run in enumerate(RUNS):
        lines += [f"{run}\trun {k}\tP{j // 2}\t1.5\tPEP{j}K2\t{j}.5\t3.25" for j in range(k, 9)]
    with pytest.raises(ValueError, match=r"long form.*'File\.Name' and 'Precursor\.Id'"):
        read(save("\n".join(lines), "report.tsv"), labels=save(RUN_LABELS, "labels.csv"))
