"""Synthetic files laid out as Cell Ranger and PLINK write them, without gpufs's readers."""

import gzip
import io
from functools import partial

import numpy as np
from scipy import sparse
from scipy.io import mmwrite

GENES = "Gene Expression"


def barcodes(n):
    numbers = np.random.default_rng(0).integers(4, size=(n, 16))
    return ["".join("ACGT"[k] for k in row) + "-1" for row in numbers]


def symbols(p):
    return [f"GENE{j}" for j in range(p)]


def gene_ids(p):
    return [f"ENSG{j:011}" for j in range(p)]


def write_folder(folder, counts, version=3, prefix="", gzipped=None, types=None, names=None):
    """Write counts, given as cells by genes. Early versions declare them to be real numbers."""
    n, p = counts.shape
    matrix = io.BytesIO()
    mmwrite(
        matrix,
        sparse.coo_array(counts).T,
        comment='metadata_json: {"format_version": 2}' if version == 3 else "",
        field="integer" if version == 3 else "real",
        symmetry="general",
    )
    columns = [gene_ids(p), names or symbols(p)]
    if version == 3:
        columns.append(types or [GENES] * p)
    features = "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))
    files = {
        "matrix.mtx": matrix.getvalue(),
        "features.tsv" if version == 3 else "genes.tsv": features.encode(),
        "barcodes.tsv": "".join(f"{barcode}\n" for barcode in barcodes(n)).encode(),
    }
    if gzipped is None:
        gzipped = version == 3
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        if gzipped:
            (folder / f"{prefix}{name}.gz").write_bytes(gzip.compress(data, compresslevel=1))
        else:
            (folder / f"{prefix}{name}").write_bytes(data)
    return folder


def write_h5(folder, counts, version=3, types=None, genome="GRCh38"):
    """Write counts with 64-bit indices that descend in each cell. Version 2 adds a genome."""
    import h5py

    n, p = counts.shape
    backwards = sparse.csr_array(counts)[:, ::-1].sorted_indices()
    with h5py.File(folder / "filtered.h5", "a") as file:
        group = file.create_group("matrix" if version == 3 else genome)
        group["barcodes"] = np.array(barcodes(n), "S")
        group["data"] = backwards.data.astype(np.int32)
        group["indices"] = p - 1 - backwards.indices.astype(np.int64)
        group["indptr"] = backwards.indptr.astype(np.int64)
        group["shape"] = np.array([p, n], np.int32)
        if version == 3:
            group["features/_all_tag_keys"] = np.array(["genome"], "S")
            group["features/id"] = np.array(gene_ids(p), "S")
            group["features/name"] = np.array(symbols(p), "S")
            group["features/feature_type"] = np.array(types or [GENES] * p, "S")
            group["features/genome"] = np.array([genome] * p, "S")
        else:
            group["genes"] = np.array(gene_ids(p), "S")
            group["gene_names"] = np.array(symbols(p), "S")
    return folder / "filtered.h5"


TENX = {
    "v2": partial(write_folder, version=2),
    "v3": write_folder,
    "v3 unpacked": partial(write_folder, gzipped=False),
    "GEO": partial(write_folder, version=2, prefix="GSM123_", gzipped=True),
    "v2.h5": partial(write_h5, version=2),
    "v3.h5": write_h5,
}


def pedigree(n, phenotypes):
    phenotypes = phenotypes or [1 + i % 2 for i in range(n)]
    return [f"f{i // 3} s{i} {'s0' if i == 2 else 0} 0 {i % 3} {phenotypes[i]}" for i in range(n)]


def write_bed(folder, genotypes, phenotypes=None):
    """Write counts of the allele A, given as samples by variants, with NaN for missing ones.

    A genotype is two bits, from a byte's low end: 00 for two of the first allele, 10 for one, 11
    for none and 01 for missing. Each variant starts a new byte.
    """
    n, p = genotypes.shape
    codes = np.zeros((p, -(-n // 4) * 4), np.uint8)
    counts = genotypes.T
    codes[:, :n] = np.select([counts == 2, counts == 1, counts == 0], [0b00, 0b10, 0b11], 0b01)
    packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    (folder / "a.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    (folder / "a.bim").write_text("".join(f"X\trs{j}\t0\t{100 + j}\tA\tG\n" for j in range(p)))
    (folder / "a.fam").write_text("".join(f"{line}\n" for line in pedigree(n, phenotypes)))
    return folder / "a.bed"


def write_raw(folder, genotypes, phenotypes=None):
    n, p = genotypes.shape
    lines = ["FID IID PAT MAT SEX PHENOTYPE " + " ".join(f"rs{j}_A" for j in range(p))]
    for sample, row in zip(pedigree(n, phenotypes), genotypes, strict=True):
        lines.append(" ".join([sample, *("NA" if np.isnan(x) else f"{x:g}" for x in row)]))
    (folder / "a.raw").write_text("\n".join(lines) + "\n")
    return folder / "a.raw"
