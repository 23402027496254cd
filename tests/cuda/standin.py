"""A strict stand-in for CuPy, so that the real `cupy` back end runs without a GPU.

Its arrays hold NumPy arrays, but never mix with them or turn into them implicitly. It offers only
the names and keyword arguments that the installed CuPy has, and runs kernels in the emulator.
"""

import inspect
import operator
import re
import sys
from contextlib import contextmanager, nullcontext
from functools import cache
from types import ModuleType, SimpleNamespace

import cupy as real
import cupyx.scipy.sparse as real_sparse
import numpy as np
from scipy import sparse

from gpufs import backends
from tests.cuda import emulator, traffic

compiler_flags = []


class ndarray:
    __array_ufunc__ = None  # NumPy's operators then defer to ours, which refuse
    __hash__ = None

    def __init__(self, array):
        self._array = np.asarray(array)
        traffic.hold(self._array)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_function__(self, function, types, args, kwargs):
        raise TypeError(f"numpy.{function.__name__} was given a device array")

    def get(self):
        traffic.counts.update(to_host=self._array.nbytes, waits=1)
        return self._array.copy()

    def __getattr__(self, name):
        if name.startswith("_") or name in ("data", "tolist"):
            raise AttributeError(name)
        theirs, ours = getattr(real.ndarray, name), getattr(self._array, name)
        if name == "item":
            return lambda: self.get().item()
        return _lift(ours, theirs) if callable(ours) else _wrap(ours)

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index):
        result = self._array[_unwrap(index)]
        traffic.index(_unwrap(index))
        if isinstance(result, np.ndarray):  # one element is a view in CuPy
            traffic.call("getitem", self._array, result)
        return _wrap(result)

    def __setitem__(self, index, value):
        self._array[_unwrap(index)] = _unwrap(value)
        traffic.index(_unwrap(index))
        traffic.call("setitem", (self._array, _unwrap(value)), None)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(item) for item in value)
    return value._array if isinstance(value, ndarray) else value


def _wrap(value):
    """As in CuPy, a reduction gives a 0-d array on the device, not a scalar."""
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(_wrap(item) for item in value)
    if sparse.issparse(value):
        return spmatrix(value)
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


@cache
def _keywords(theirs):
    """Compiled functions state their signature on the first line of their docstring."""
    try:
        return set(inspect.signature(theirs).parameters)
    except (TypeError, ValueError):
        return set(re.findall(r"\w+", theirs.__doc__.splitlines()[0].partition("(")[2]))


def _lift(ours, theirs):
    def lifted(*args, **kwargs):
        if unknown := set(kwargs) - _keywords(theirs):
            raise TypeError(f"CuPy's {ours.__name__} has no argument {unknown}")
        if kwargs.get("kind") not in (None, "stable"):
            raise ValueError("CuPy sorts only with kind=None or 'stable'")
        with np.errstate(all="ignore"):
            result = ours(*_unwrap(args), **{k: _unwrap(v) for k, v in kwargs.items()})
        traffic.call(ours.__name__, (getattr(ours, "__self__", None), _unwrap(args)), result)
        return _wrap(result)

    return lifted


def _operator(function, reflected=False, in_place=False):
    def method(self, *others):
        operands = _unwrap((*others, self) if reflected else (self, *others))
        with np.errstate(all="ignore"):
            result = function(*operands)
        traffic.call(function.__name__, operands, None if in_place else result)
        return self if in_place else _wrap(result)

    return method


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
for _name in [*_ARITHMETIC, "and", "or", "xor", "lshift", "rshift"]:
    _plain, _in_place = getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")
    setattr(ndarray, f"__{_name}__", _operator(_plain))
    setattr(ndarray, f"__r{_name}__", _operator(_plain, reflected=True))
    setattr(ndarray, f"__i{_name}__", _operator(_in_place, in_place=True))
for _name in ["lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"]:
    setattr(ndarray, f"__{_name}__", _operator(getattr(operator, _name)))


def asarray(array, dtype=None):
    if isinstance(array, ndarray):
        return array if dtype is None else array.astype(dtype, copy=False)
    copied = np.array(array, dtype)
    if copied.dtype.kind not in "biufc" or copied.dtype == np.longdouble:
        raise ValueError(f"Unsupported dtype {copied.dtype}")
    traffic.counts["to_device"] += copied.nbytes
    return ndarray(copied)


def empty(shape, dtype=float):
    """Fill with NaN or a huge number, so that an element left unwritten shows."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 0xFF
    return ndarray(array)


class spmatrix:
    """A sparse matrix on the device, with those of SciPy's members that CuPy's has too."""

    def __init__(self, matrix):
        self._matrix = matrix
        traffic.hold(matrix.data)
        for indices in matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr):
            traffic.hold(indices)

    def get(self):
        traffic.counts.update(to_host=self._matrix.data.nbytes, waits=1)
        return self._matrix.copy()

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("data", "indices", "indptr"):
            return ndarray(getattr(self._matrix, name))
        getattr(getattr(real_sparse, f"{self._matrix.format}_matrix"), name)
        ours = getattr(self._matrix, name)
        return (lambda *args, **kwargs: _wrap(ours(*args, **kwargs))) if callable(ours) else ours

    def __getitem__(self, index):
        return spmatrix(self._matrix[_unwrap(index)])


def _make_sparse_module():
    def uploading(kind):
        def upload(matrix):
            assert matrix.dtype.char in "?fd", "CuPy's sparse matrices hold no integers"
            return spmatrix(kind(matrix, copy=True))

        return upload

    kinds = {
        name: uploading(getattr(sparse, name))
        for name in ("coo_matrix", "csc_matrix", "csr_matrix")
    }
    return _like(real_sparse, issparse=lambda matrix: isinstance(matrix, spmatrix), **kinds)


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self._module = emulator.Module(code, options, name_expressions, compiler_flags)

    def get_function(self, name):
        def function(grid, block, args):
            (n_blocks,), (n_threads,) = grid, block
            assert type(n_blocks) is int, "CuPy needs plain integers for the grid"
            # As in CuPy, Python's numbers go in as 64 bits.
            args = [np.array(a)[()] if type(a) in (int, float) else a for a in args]
            assert all(a.flags.c_contiguous for a in args), "a launch ignores strides"
            traffic.kernel(name, self)
            self._module.launch(name, n_blocks, n_threads, _unwrap(args))

        return function


class _Device(nullcontext):
    """The only device."""

    id = 0

    def __init__(self, device=0):
        assert device == 0
        super().__init__()


def _like(theirs, **members):
    assert all(hasattr(theirs, name) for name in members), f"{theirs} lacks one of {list(members)}"
    return SimpleNamespace(**members)


def _namespace(name, ours, theirs):
    def lookup(attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return _lift(getattr(ours, attribute), getattr(theirs, attribute))

    module = ModuleType(name)
    module.__getattr__ = lookup
    return module


@contextmanager
def installed():
    """Put the stand-in in CuPy's place, and the `cupy` back end on it, inside a `with` block."""
    displaced = _swap_modules(_own_modules)
    try:
        yield sys.modules["cupy"]
    finally:
        _own_modules.update(_swap_modules(displaced))


def _swap_modules(modules):
    """Replace CuPy and the back end that is bound to it, and return the ones replaced."""
    names = [name for name in sys.modules if name.startswith("gpufs.backends.cupy")]
    names.append("cupyx.scipy.sparse")
    replaced = {name: sys.modules.pop(name) for name in ["cupy", *names]}
    sys.modules.update(modules)
    backends.obstacle.cache_clear()
    return replaced


def _make_module(free_bytes=32 << 30):
    assert {"code", "options", "name_expressions"} <= _keywords(real.RawModule)
    pool = _like(real.cuda.MemoryPool, free_bytes=int, used_bytes=int, get_limit=int)
    runtime = _like(
        real.cuda.runtime,
        getDevice=lambda: 0,
        memGetInfo=lambda: (free_bytes, free_bytes),
        getDeviceProperties=lambda device: {"name": b"emulated GPU"},
    )
    members = _like(
        real,
        __version__=real.__version__,
        __spec__=real.__spec__,
        _environment=real._environment,  # the real NVRTC binding looks here
        ndarray=ndarray,
        asarray=asarray,
        empty=empty,
        RawModule=RawModule,
        get_default_memory_pool=lambda: pool,
        cuda=_like(real.cuda, Device=_Device, runtime=runtime),
        linalg=_namespace("cupy.linalg", np.linalg, real.linalg),
    )
    module = _namespace("cupy", np, real)
    vars(module).update(vars(members))
    return module


_own_modules = {"cupy": _make_module(), "cupyx.scipy.sparse": _make_sparse_module()}
