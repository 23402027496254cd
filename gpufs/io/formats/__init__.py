"""Recognising a file's format, and handing it to that format's reader.

A format is a pair of functions. The first, such as `is_gct(source)`, goes by the file's contents
wherever those are certain. The second, such as `read_gct(source, request)`, returns `FileContents`.
A format that can hold labels has a reader that returns a `LabelFile` too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpufs._utils.errors import Option, OptionError
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.formats import (
    arff,
    array_files,
    delimited,
    genepattern,
    geo,
    h5ad,
    libsvm,
    mtx,
    parquet,
    plink,
    tenx,
    xlsx,
)
from gpufs.io.labels import LabelFile
from gpufs.io.source import SourceFile

# The first format that matches is taken, so the cheapest tests come first.
_FORMATS = (
    # These look at the first bytes.
    (tenx.is_tenx_h5, tenx.read_tenx_h5),
    (h5ad.is_h5ad, h5ad.read_h5ad),
    (plink.is_bed, plink.read_bed),
    (mtx.is_mtx, mtx.read_mtx),
    # These read all the bytes.
    (parquet.is_parquet, parquet.read_parquet),
    (xlsx.is_xlsx, xlsx.read_xlsx),
    (array_files.is_npz, array_files.read_npz),
    (array_files.is_mat, array_files.read_mat),
    # These decode the bytes as text.
    (genepattern.is_cls, genepattern.refuse_cls_as_data),
    (geo.is_geo, geo.read_geo),
    (genepattern.is_gct, genepattern.read_gct),
    (genepattern.is_res, genepattern.read_res),
    (arff.is_arff, arff.read_arff),
    (plink.is_raw, plink.read_raw),
    (libsvm.is_libsvm, libsvm.read_libsvm),
    (delimited.is_delimited, delimited.read_delimited),
)
_LABEL_FORMATS = (
    (parquet.is_parquet, parquet.read_parquet_labels),
    (xlsx.is_xlsx, xlsx.read_xlsx_labels),
    (genepattern.is_cls, genepattern.read_cls_labels),
    (delimited.is_delimited, delimited.read_delimited_labels),
)
_NO_ACCESS = (FileNotFoundError, IsADirectoryError, PermissionError)


def read_contents(path: Path, request: ReadRequest, encoding: str | None) -> FileContents:
    """Read a data file of any format, or a .zarr folder."""
    source = SourceFile(path, request.limit, request.notes, encoding)
    with _naming_the_file(source):
        if path.is_dir():  # `find_data_file` has replaced any other folder by its matrix
            return h5ad.read_h5ad(source, request)
        read = next(read for matches, read in _FORMATS if matches(source))
        if read is not h5ad.read_h5ad and (request.use_raw or request.layer is not None):
            option = Option("use_raw" if request.use_raw else "layer")
            raise OptionError("only an .h5ad file has layers and a .raw. Drop ", option, ".")
        return read(source, request)


def read_labels(path: Path, request: ReadRequest, encoding: str | None = None) -> LabelFile:
    """Read a label file, or another table, as text. Unicode is tried before `encoding`."""
    source = SourceFile(path, request.limit, request.notes, other_encoding=encoding)
    with _naming_the_file(source):
        read = next(read for matches, read in _LABEL_FORMATS if matches(source))
        return plink.with_unknowns_missing(read(source, request), request)


@contextmanager
def _naming_the_file(source: SourceFile) -> Iterator[None]:
    """Start every complaint with the file's name. Damage can make a library raise anything."""
    name = source.path.name
    try:
        yield
    except (*_NO_ACCESS, ImportError, MemoryError, Warning):
        raise
    except OptionError as error:
        raise OptionError(f"{name}: ", *error.parts, option=error.option) from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{name}: it cannot be read, and may be damaged ({cause}).") from error
