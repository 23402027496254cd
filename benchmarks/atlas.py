"""Synthetic cells and genotypes that stay on disk: time beside reading the file, and memory.

It writes 5 GB of temporary files. Each job runs in a new process, once small to compile and then in
full, and finds its file in the page cache, which makes the reading as quick as it can be.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import gpufs
from benchmarks.measuring import in_new_process, timed, watched
from gpufs.inputs.stores import BLOCK_BYTES, Store

_N_GENES = 20_000
_STORED_PER_CELL = 500
_N_TYPES = 10
_MARKERS_OF_TYPE = 20
_MARKER_RATE = 0.125  # in its own type, where any other gene is in 2.5% of the cells
_CELLS_AT_ONCE = 25_000


def make_cells(n_cells: int, rng: np.random.Generator) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Each cell stores one gene of every 40, and now and then a marker of its type is that one."""
    stride = _N_GENES // _STORED_PER_CELL
    types = rng.integers(_N_TYPES, size=n_cells)
    genes = rng.integers(stride, size=(n_cells, _STORED_PER_CELL), dtype=np.int32)
    slots = types[:, None] + _N_TYPES * np.arange(_MARKERS_OF_TYPE)
    cells, marked = np.nonzero(rng.random(slots.shape) < _MARKER_RATE)
    genes[cells, slots[cells, marked]] = 0
    genes += stride * np.arange(_STORED_PER_CELL, dtype=np.int32)
    values = np.log1p(rng.integers(1, 5, genes.size, dtype=np.uint8), dtype=np.float32)
    starts = _STORED_PER_CELL * np.arange(n_cells + 1)
    return sparse.csr_matrix((values, genes.ravel(), starts), (n_cells, _N_GENES)), types


def write_cells(path: Path, n_cells: int) -> None:
    import anndata
    import h5py

    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        X, first_types = make_cells(min(n_cells, _CELLS_AT_ONCE), rng)
        anndata.io.write_elem(file, "X", X, dataset_kwargs={"chunks": (1 << 16,)})
        types = [first_types]
        for _ in range(1, n_cells // _CELLS_AT_ONCE):
            X, more_types = make_cells(_CELLS_AT_ONCE, rng)
            anndata.io.sparse_dataset(file["X"]).append(X)
            types.append(more_types)
        obs = pd.DataFrame({"type": pd.Categorical(np.concatenate(types))})
        anndata.io.write_elem(file, "obs", obs.rename(index=str))
        anndata.io.write_elem(file, "var", pd.DataFrame(index=np.arange(_N_GENES).astype(str)))


def write_genotypes(path: Path, n_people: int, n_variants: int) -> None:
    """Write a .bed file with 1% of its calls missing. The first 20 variants bear on the status."""
    rng = np.random.default_rng(0)
    codes = np.array([0b00] * 9 + [0b10] * 42 + [0b11] * 48 + [0b01], np.uint8)
    with path.open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for start in range(0, n_variants, 1000):
            calls = codes[rng.integers(100, size=(1000, n_people), dtype=np.uint8)]
            if start == 0:
                liability = (calls[:20] == 0b11).sum(axis=0) + rng.normal(size=n_people)
            file.write(sum(calls[:, k::4] << 2 * k for k in range(4)).tobytes())  # type: ignore[union-attr]
    status = 1 + (liability > np.median(liability))
    people = (f"f{k} p{k} 0 0 1 {each}\n" for k, each in enumerate(status))
    path.with_suffix(".fam").write_text("".join(people))
    variants = (f"1 rs{k} 0 {k + 1} A G\n" for k in range(n_variants))
    path.with_suffix(".bim").write_text("".join(variants))


def select_panel(path: Path, memory_limit: str | None) -> list[str]:
    import anndata

    adata = anndata.read_h5ad(path, backed="r")
    selector = gpufs.QPFS(measure="signed_correlation", memory_limit=memory_limit)
    gpufs.tl.select_genes(adata, "type", 50, selector=selector)
    adata.file.close()
    return adata.uns["gpufs"]["panel"]


def select_variants(path: Path, measure: str) -> list[int]:
    dataset = gpufs.io.read(path, lazy=True)
    selector = gpufs.MRMR(20) if measure == "mutual_info" else gpufs.QPFS(20, measure=measure)
    return selector.fit(dataset.X, dataset.y).order_[:20].tolist()


def read_once(path: Path) -> None:
    """Read the stored values and their genes in blocks, with h5py, and do nothing with them."""
    import h5py

    with h5py.File(path, "r") as file:
        for part in (file["X/data"], file["X/indices"]):
            for start in range(0, len(part), BLOCK_BYTES // 8):
                part[start : start + BLOCK_BYTES // 8]


def seconds_of_read_h5ad(path: Path) -> float:
    import anndata

    return timed(partial(anndata.read_h5ad, path))[1]


def measure(job: Callable[[], Any], rehearsal: Callable[[], Any]) -> tuple[Any, float, float, int]:
    """Return the job's result, its seconds, its rise in memory in MB, and its passes."""
    rehearsal()
    titles = []
    run = Store.run

    def counted(store: Store, work: Any) -> Any:
        titles.append(work.title)
        return run(store, work)

    Store.run = counted  # type: ignore[method-assign,assignment]
    (result, seconds), rise = watched(partial(timed, job))
    return result, seconds, rise, len(titles)


def print_panels(folder: Path) -> None:
    small = folder / "small.h5ad"
    write_cells(small, 5000)
    print("A panel of 50 from a backed .h5ad of synthetic cells, each with 500 stored genes:")
    for n_cells, limit in ((100_000, None), (125_000, "100 MB"), (1_000_000, None)):
        path = folder / "cells.h5ad"
        write_cells(path, n_cells)
        rehearsal = partial(select_panel, small, "10 MB")
        panel, seconds, rise, n_passes = in_new_process(
            measure, partial(select_panel, path, limit), rehearsal
        )
        reading = min(timed(partial(read_once, path))[1] for _ in range(2))
        loading = in_new_process(seconds_of_read_h5ad, path)
        n_markers = sum(int(gene) % 40 == 0 and int(gene) < 8000 for gene in panel)
        print(
            f"  {n_cells:>9,} cells, {path.stat().st_size / 1e6:,.0f} MB, memory_limit={limit}: "
            f"{seconds:.1f} s, {rise:,.0f} MB more, {n_markers} true markers; {n_passes} passes, "
            f"each {seconds / n_passes / loading:.1f}x read_h5ad ({loading:.2f} s) and "
            f"{seconds / n_passes / reading:.1f}x bare reading ({reading:.2f} s)",
            flush=True,
        )


def print_variants(folder: Path) -> None:
    small, path = folder / "small.bed", folder / "large.bed"
    write_genotypes(small, 2500, 2000)
    write_genotypes(path, 2500, 207_000)
    size = path.stat().st_size / 1e6
    print(f"20 variants from a synthetic .bed of 2,500 x 207,000 with gaps, {size:,.0f} MB:")
    for name in ("signed_correlation", "mutual_info"):
        chosen, seconds, rise, _ = in_new_process(
            measure, partial(select_variants, path, name), partial(select_variants, small, name)
        )
        print(
            f"  {name}: {seconds:.1f} s, {rise:,.0f} MB more, or {rise / size:.1f}x the file; "
            f"{sum(variant < 20 for variant in chosen)} true variants",
            flush=True,
        )


def main() -> None:
    if not (find_spec("anndata") and find_spec("bed_reader")):
        print("atlas: left out, since anndata or bed-reader is not installed.")
        return
    with TemporaryDirectory() as folder:
        print_panels(Path(folder))
        print_variants(Path(folder))
