"""Where a matrix stays that is not in memory: an HDF5 file, a Zarr store or a Dask array.

A store is read by *lines*, which are its rows or its columns, whichever it keeps together. A *pass*
reads some runs of lines, turns each into a result, and combines the results in order.
"""

import os
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from scipy import sparse

from gpufs._utils import counters, threads
from gpufs._utils.extras import is_instance, optional
from gpufs.backends.host import is_sparse, to_host

Result = TypeVar("Result")
Reader = Callable[[np.ndarray], Any]  # from ascending lines to their values, dense or sparse

BLOCK_BYTES = 16 << 20
BYTES_PER_INDEX = 4  # which a sparse matrix stores beside each value

_STORED_CLASSES = {
    "anndata.abc": ["CSRDataset", "CSCDataset"],
    "dask.array": ["Array"],
    "h5py": ["Dataset"],
    "zarr": ["Array"],
}
_LARGEST_BAND = 256 << 20  # of chunks; a larger one is cut, and so is unpacked more than once
_BYTES_PER_READER = 4 * BLOCK_BYTES  # its block in both layouts, and one that waits


@dataclass(frozen=True)
class BlockPass(Generic[Result]):
    """One pass over a store: the runs of lines to read, and what to do with each.

    `prepare` may run in any thread. `compute` runs in the thread where the back end was chosen.
    """

    title: str
    runs: Sequence[np.ndarray]
    prepare: Callable[[int, Any], Any]  # from a run's number and its values to a block
    compute: Callable[[Any], Result]
    combine: Callable[[Result, Result], Result]  # associative; it may change the first in place
    budget: int  # bytes


class Store(ABC):
    """A matrix outside memory, which is read by lines.

    `line_bytes` is what each line takes in memory. `bands` numbers the sets of lines that share
    chunks, and so are unpacked together.
    """

    name: str
    shape: tuple[int, int]
    dtype: np.dtype
    is_sparse = False
    is_packed = False  # whether it is far smaller than its values, and any column is quick to read
    by_rows: bool
    line_bytes: np.ndarray
    bands: np.ndarray

    @abstractmethod
    def reader(self) -> AbstractContextManager[Reader]:
        """Open the store for one pass."""

    def is_on_cluster(self) -> bool:
        return False

    def cut(self, lines: np.ndarray) -> list[np.ndarray]:
        """Cut ascending lines into runs of about a block, between bands where those are small."""
        sizes = self.line_bytes[lines]
        before = np.cumsum(sizes) - sizes
        # A line goes where its band starts, or where the latest piece of a large band does.
        before_band = before[np.searchsorted(self.bands[lines], self.bands[lines])]
        before -= (before - before_band) % _LARGEST_BAND
        return np.split(lines, 1 + np.flatnonzero(np.diff(before // BLOCK_BYTES)))

    def run(self, work: BlockPass[Result]) -> Result:
        """Make a pass, in which threads read ahead of the computation."""
        with self.reader() as read, counters.bar(work.title, len(work.runs)) as bar:

            def block_of(number: int) -> Any:
                with self.naming_faults():
                    values = _check_run(read(work.runs[number]))
                return work.prepare(number, values)

            n_readers = max(work.budget // _BYTES_PER_READER, 1)
            with closing(threads.map_ahead(block_of, range(len(work.runs)), n_readers)) as blocks:
                total = work.compute(next(blocks))
                bar.update()
                for result in map(work.compute, blocks):
                    total = work.combine(total, result)
                    bar.update()
        return total

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Report any error as damage to this store, which can make a library raise anything."""
        try:
            yield
        except (ImportError, MemoryError, Warning, _ChangedError):
            raise
        except Exception as error:
            raise _damaged(self.name, error) from error

    def _set_dense_lines(self, chunks: Sequence[np.ndarray]) -> None:
        """Take lines along the axis with more chunks, given the chunk of each row and column."""
        self.by_rows = bool(chunks[0][-1] >= chunks[1][-1])
        self.bands = chunks[0] if self.by_rows else chunks[1]
        length = self.shape[1] if self.by_rows else self.shape[0]
        self.line_bytes = np.full(len(self.bands), length * self.dtype.itemsize)


class _ChangedError(ValueError):
    def __str__(self) -> str:
        return (
            f"{self.args[0]} changed while it was in use, so what was read no longer fits "
            "together. Start again once nothing writes to it."
        )


def _damaged(name: str, error: Exception) -> ValueError:
    cause = f"{type(error).__name__}: {error}"
    return ValueError(f"{name} cannot be read, and may be damaged, cut short or gone ({cause}).")


def _check_run(values: Any) -> Any:
    """Return a run's values on the host, safe for routines that follow its indices."""
    values = to_host(values)
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    if not sparse.issparse(values):
        return np.asarray(values)
    if values.format not in ("csr", "csc"):
        return values.tocsr()
    values.check_format()
    return values


class FileStore(Store):
    """A store in a file, which must not change while it is in use. It is pickled as its path."""

    def __init__(self, path: Path | None, name: str) -> None:
        self.name = name
        self._path = None if path is None else path.resolve()  # None is not on this machine
        self._stamp = self._read_stamp()

    @abstractmethod
    def _open(self) -> AbstractContextManager[Reader]: ...

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        self._refuse_change()
        with self.naming_faults():
            opened = self._open()
            read = opened.__enter__()
        try:
            yield read
        except ValueError:
            self._refuse_change()  # which is the better explanation
            raise
        finally:
            opened.__exit__(None, None, None)
        self._refuse_change()

    def _read_stamp(self) -> list[tuple[int, int]]:
        if self._path is None:
            return []
        files = sorted(self._path.rglob("*")) if self._path.is_dir() else [self._path]
        return [(each.st_size, each.st_mtime_ns) for each in map(Path.stat, files)]

    def _refuse_change(self) -> None:
        try:
            stamp = self._read_stamp()
        except FileNotFoundError:
            raise ValueError(
                f"{self.name} was moved or deleted while it was in use. It is read again in each "
                "pass, so it must stay where it is, also for any worker."
            ) from None
        if stamp != self._stamp:
            raise _ChangedError(self.name)


class ArrayStore(FileStore):
    """A dense array of HDF5 or Zarr, or a group in which anndata keeps a CSR or a CSC matrix."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._is_hdf5 = hasattr(node, "file")
        if self._is_hdf5:
            node.file.flush()  # or the caller's pending writes would count as a change
            self._key = node.name
            super().__init__(_path_of_hdf5(node.file), Path(node.file.filename).name)
        else:
            root = getattr(node.store, "root", None) or getattr(node.store, "path", None)
            is_local = root is not None and Path(root, node.path).is_dir()
            name = Path(root).name if root else "The Zarr store"
            super().__init__(Path(root, node.path) if root and is_local else None, name)

        self.is_sparse = not hasattr(node, "dtype")
        array = self._as_array(node)
        self.shape, self.dtype = tuple(array.shape), array.dtype
        if self.is_sparse:
            self._set_sparse_lines(node, array.format)
        elif len(self.shape) == 2 and 0 not in self.shape:
            lengths = node.chunks or (1, self.shape[1])
            self._set_dense_lines(
                [np.arange(n) // k for n, k in zip(self.shape, lengths, strict=True)]
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_node": None if self._is_hdf5 else self._node}

    def _set_sparse_lines(self, group: Any, layout: str) -> None:
        self.by_rows = layout == "csr"
        starts = group["indptr"][()].astype(np.int64)
        self.line_bytes = np.diff(starts) * (self.dtype.itemsize + BYTES_PER_INDEX)
        self.bands = np.arange(len(self.line_bytes))
        is_whole = len(self.bands) == self.shape[0 if self.by_rows else 1]
        is_whole &= all(group[part].shape[0] >= starts[-1] for part in ("data", "indices"))
        if not is_whole or (self.line_bytes < 0).any():
            raise ValueError(f"{self.name} lacks a part of its matrix, and may be cut short.")
        if not self._is_hdf5:
            refuse_lost_chunks(group, self.name)

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        """Read through the caller's own HDF5 handle while that is open, and then by the path."""
        if not self._is_hdf5 or (self._node is not None and self._node.id.valid):
            yield partial(_read_lines, self._as_array(self._node), self.by_rows)
            return
        if self._path is None:
            raise FileNotFoundError("it is not open here, and is not at the path that it names")
        with optional("h5py", "Reading .h5ad", "h5ad").File(self._path, "r") as file:
            yield partial(_read_lines, self._as_array(file[self._key]), self.by_rows)

    def _as_array(self, node: Any) -> Any:
        if not self.is_sparse:
            return node
        return optional("anndata.io", "Reading .h5ad", "h5ad").sparse_dataset(node)


def _path_of_hdf5(file: Any) -> Path | None:
    """Return the path of an open file, or None if its name now leads to another, or to none."""
    path = Path(file.filename)
    if file.driver not in ("sec2", "windows") or not path.is_file():
        return None
    return path if os.path.samestat(os.fstat(file.id.get_vfd_handle()), path.stat()) else None


def refuse_lost_chunks(group: Any, name: str) -> None:
    """Raise if a sparse matrix in Zarr lacks a chunk, which Zarr would silently read as zeros."""
    for part in (group["data"], group["indices"]):
        if part.shape[0] > 1 and part.nchunks_initialized < part.nchunks:
            raise ValueError(
                f"{name} lacks a part of its matrix, and may be cut short. If that part was all "
                "stored zeros, write it again after eliminate_zeros()."
            )


def _read_lines(array: Any, by_rows: bool, lines: np.ndarray) -> Any:
    is_unbroken = lines[-1] - lines[0] == len(lines) - 1
    index = slice(int(lines[0]), int(lines[-1]) + 1) if is_unbroken else lines
    return array[index, :] if by_rows else array[:, index]


class DaskStore(Store):
    """A Dask array, with dense or sparse chunks. On a cluster, a pass is a graph over them.

    It has no file to watch, so a change between passes is caught by a checksum of each run.
    """

    name = "The Dask array"

    def __init__(self, array: Any) -> None:
        if np.isnan(array.shape).any():
            raise ValueError("X is a Dask array of unknown shape. Call its compute_chunk_sizes().")
        self._array = array
        self._checksums: dict[bytes, int] = {}
        self.shape, self.dtype = array.shape, array.dtype
        if len(self.shape) != 2 or 0 in self.shape:
            return
        with self.naming_faults():
            first = _check_run(array.blocks[0, 0].compute())
        self.dtype = first.dtype  # since nothing holds chunks to the type that was declared
        self._set_dense_lines([np.repeat(np.arange(len(each)), each) for each in array.chunks])
        self.is_sparse = is_sparse(first)
        if self.is_sparse:
            density = first.nnz / max(np.prod(first.shape), 1)
            share = density * (1 + BYTES_PER_INDEX / self.dtype.itemsize)
            self.line_bytes = 1 + (share * self.line_bytes).astype(np.int64)

    def reader(self) -> AbstractContextManager[Reader]:
        return nullcontext(self._read)

    def is_on_cluster(self) -> bool:
        return _dask_client() is not None

    def run(self, work: BlockPass[Result]) -> Result:
        client = _dask_client()
        return super().run(work) if client is None else self._run_on(client, work)

    def _read(self, lines: np.ndarray) -> Any:
        values = _check_run(self._part(lines).compute(scheduler="synchronous"))
        self._compare(lines, _checksum(values))
        return values

    def _part(self, lines: np.ndarray) -> Any:
        return _read_lines(self._array, self.by_rows, lines)

    def _compare(self, lines: np.ndarray, checksum: int) -> None:
        if self._checksums.setdefault(lines.tobytes(), checksum) != checksum:
            raise _ChangedError(self.name)

    def _run_on(self, client: Any, work: BlockPass[Result]) -> Result:
        """Compute beside the chunks, and combine in a tree. Dask repeats a lost worker's tasks."""
        from dask import delayed
        from distributed import as_completed

        shared = delayed(work, traverse=False)
        leaves = [
            delayed(_compute_run, nout=2)(shared, number, self._part(lines))
            for number, lines in enumerate(work.runs)
        ]
        level = [result for _, result in leaves]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            joined = [delayed(_combine_copy)(shared, *pair) for pair in pairs]
            level = joined + level[2 * len(joined) :]
        with without_warning_of_large_graph():
            total, *checksums = client.compute([level[0], *(checksum for checksum, _ in leaves)])
        lines_of = dict(zip(checksums, work.runs, strict=True))
        try:
            with self.naming_faults(), counters.bar(work.title, len(leaves)) as bar:
                for future, checksum in as_completed(checksums, with_results=True):
                    self._compare(lines_of[future], checksum)
                    bar.update()
                return total.result()
        finally:
            client.cancel([total, *checksums])


def without_warning_of_large_graph() -> AbstractContextManager[Any]:
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


def _dask_client() -> Any:
    """Return the caller's Dask client. A task on a worker has none, and reads for itself."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            pass
    return None


def _compute_run(work: BlockPass[Result], number: int, values: Any) -> tuple[int, Result]:
    values = _check_run(values)
    with threads.single_threaded():  # Dask runs a task on each core
        return _checksum(values), work.compute(work.prepare(number, values))


def _combine_copy(work: BlockPass[Result], first: Result, second: Result) -> Result:
    """Combine two results without changing the first, which Dask may need again."""
    return work.combine(deepcopy(first), second)


def _checksum(values: Any) -> int:
    parts = [values.data, values.indices, values.indptr] if sparse.issparse(values) else [values]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
    return checksum


def is_stored(X: Any) -> bool:
    """Tell whether X is another library's matrix that is not in memory."""
    return any(is_instance(X, library, *names) for library, names in _STORED_CLASSES.items())


def store_of(X: Any) -> Store:
    if is_instance(X, "dask.array", "Array"):
        return DaskStore(X)
    return ArrayStore(getattr(X, "group", X))  # anndata's sparse matrices are groups
