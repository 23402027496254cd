"""The formats, a module for each.

Each has `matches(source)`, which goes by the file's contents wherever those are certain, and
`read(source, request)`, which returns `Contents`. One that can hold labels has `read_labels` too.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gpufs._utils.errors import Option, OptionError
from gpufs.io.contents import Contents, Request
from gpufs.io.formats import (
    arff,
    bed,
    cls,
    delimited,
    gct,
    geo,
    h5ad,
    libsvm,
    mat,
    mtx,
    npz,
    parquet,
    plink,
    res,
    tenx_h5,
    xlsx,
)
from gpufs.io.labels import LabelFile
from gpufs.io.source import Source

# The first that matches is taken. Those that look at the first bytes come before those that read
# all the bytes, and those before the ones that look at lines.
_FORMATS = (
    *(tenx_h5, h5ad, bed, mtx),
    *(parquet, xlsx, npz, mat),
    *(cls, geo, gct, res, arff, plink, libsvm, delimited),
)
_LABEL_FORMATS = (parquet, xlsx, cls, delimited)
_NO_ACCESS = (FileNotFoundError, IsADirectoryError, PermissionError)


def read_contents(source: Source, request: Request) -> Contents:
    with _naming_the_file(source):
        formats = [h5ad] if source.path.is_dir() else _FORMATS
        module = next(module for module in formats if module.matches(source))
        if module is not h5ad and (request.use_raw or request.layer is not None):
            option = Option("use_raw" if request.use_raw else "layer")
            raise OptionError("only an .h5ad file has layers and a .raw. Drop ", option, ".")
        return module.read(source, request)


def read_labels(source: Source, request: Request) -> LabelFile:
    with _naming_the_file(source):
        module = next(module for module in _LABEL_FORMATS if module.matches(source))
        return plink.with_unknowns_missing(module.read_labels(source, request), request)


@contextmanager
def _naming_the_file(source: Source) -> Iterator[None]:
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
