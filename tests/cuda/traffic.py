"""What the stand-in's calls would cost on a GPU: launches, waits, copies, memory and compiling.

gpufs's own kernels are counted exactly. For CuPy's routines the counts follow its usual behaviour.
"""

import weakref
from collections import Counter

import numpy as np

# "launches", "waits", "modules", bytes "to_host" and "to_device", and launches by kernel name.
# "peak" is the most bytes held at once, beyond those held at the last `reset`.
counts = Counter()

# The size of these results is known only to the device, and Thrust's sorts synchronise.
_WAITING = {"argsort", "argwhere", "flatnonzero", "lexsort", "nonzero", "sort", "unique"}
_LAUNCHES = {
    "argsort": 4,
    "cumsum": 3,
    "nonzero": 4,
    "partition": 3,
    "sort": 4,
    "take_along_axis": 6,
}
_compiled = set()
_held = {}  # the bytes of each live allocation, by the id of the array that owns it
_bytes = Counter()  # their sum "now" and "at_reset"


def reset():
    counts.clear()
    _compiled.clear()
    _bytes["at_reset"] = _bytes["now"]


def hold(array):
    """Count an array's memory until its last view is gone. A routine's own workspace is unseen."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if id(array) in _held:
        return
    _held[id(array)] = array.nbytes
    _bytes["now"] += array.nbytes
    counts["peak"] = max(counts["peak"], _bytes["now"] - _bytes["at_reset"])
    weakref.finalize(array, _release, id(array))


def _release(owner):
    _bytes["now"] -= _held.pop(owner)


def kernel(name, module):
    counts.update([name, "launches"])
    _compile(module)


def call(name, inputs, result):
    """Count one of CuPy's routines. It is free if it returns only views."""
    arrays = _arrays(inputs)
    results = _arrays(result)
    is_view = all(r.size == 0 or any(np.may_share_memory(r, a) for a in arrays) for r in results)
    if is_view and result is not None:  # None comes from a routine that works in place
        return
    counts["launches"] += _LAUNCHES.get(name, 1)
    counts["waits"] += name in _WAITING
    if name == "matmul":  # cuBLAS is compiled already, but CuPy copies a strided operand for it
        counts["launches"] += sum(a.ndim > 2 and not a.flags.c_contiguous for a in arrays)
    else:
        _compile((name, *(a.dtype for a in arrays + results)))


def index(key):
    """Count what an index needs before its gather or scatter."""
    arrays = _arrays(key)
    for array in arrays:
        if array.dtype == bool:
            call("nonzero", array, np.ones(1))
    if len(arrays) > 1:  # they are first merged into one flat index
        counts["launches"] += 1 + len(arrays)


def _compile(module):
    counts["modules"] += module not in _compiled
    _compiled.add(module)


def _arrays(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in _arrays(item)]
    return [np.asarray(value)] if isinstance(value, np.ndarray | np.generic) else []
