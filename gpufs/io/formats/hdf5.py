"""What the readers of HDF5 files share."""

from typing import Any

from gpufs.io.limits import BYTES_PER_STRING

SIGNATURE = b"\x89HDF"


def count_bytes(node: Any) -> int:
    """Return what a dataset, or all in a group, would take in memory."""
    if not hasattr(node, "dtype"):
        return sum(count_bytes(node[name]) for name in node)
    n_bytes = node.nbytes if node.shape is not None else 0
    if node.dtype.kind in "OSTUV":
        n_bytes += BYTES_PER_STRING * (node.size or 0)
    return n_bytes
