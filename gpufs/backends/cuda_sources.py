"""Finding the kernels, and reading their parameters from their source. CuPy is not needed here."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpufs.backends.interface import ROUNDING_UNITS, UNIT

BLOCK = 256
# Without fused multiply-adds, cuts and SMO steps round exactly as they do on a CPU.
OPTIONS = (
    "--std=c++17",
    "--fmad=false",
    f"-DBLOCK={BLOCK}",
    f"-DUNIT={UNIT!r}",
    f"-DROUNDING_UNITS={ROUNDING_UNITS}",
)

# Every instantiation that gpufs launches, by file. The tests compile and emulate exactly these.
KERNELS = {
    "admm.cu": ("admm_step",),
    "binning.cu": ("summarize", "fit_cuts", "assign_levels", "pack"),
    "dense.cu": ("dense_scalings", "dense_columns"),
    "finish.cu": ("solve_on_support",),
    "gradient.cu": (
        "add_weighted_rows<float>",
        "add_weighted_rows<double>",
        "certify",
        "working_sets",
    ),
    "greedy.cu": ("greedy_step",),
    "information.cu": (
        "information<float, true>",
        "information<float, false>",
        "information<double, true>",
        "information<double, false>",
        "information_rows<float, true>",
        "information_rows<float, false>",
        "information_rows<double, true>",
        "information_rows<double, false>",
        "joint_entropy_sum<true>",
        "joint_entropy_sum<false>",
    ),
    "lasso.cu": ("walk_lasso",),
    "linear.cu": ("fit_linear", "multiply_slices", "sum_slices", "solve_sums", "advance_linear"),
    "lists.cu": ("count_by_sample", "fill_by_sample", "count_cells", "sum_cells"),
    "marks.cu": ("marked_first",),
    "parametric.cu": ("walk",),
    "smo.cu": ("smo",),
    "sparse.cu": ("sparse_moments", "sparse_columns", "sparse_products"),
    "sparse_binning.cu": ("summarize_sparse", "count_levels", "fill_lists"),
}
_HEADERS = ("common.cuh", "symmetric.cuh", "values.cuh")

_DTYPES = {
    "bool": np.bool_,
    "double": np.float64,
    "float": np.float32,
    "int": np.int32,
    "int64": np.int64,
    "uint64": np.uint64,
    "uint8": np.uint8,
}


class Parameter(NamedTuple):
    """One parameter in a kernel's declaration."""

    name: str
    dtype: np.dtype
    is_array: bool


def folder() -> Path:
    """Return the kernels' folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "kernels"
    return inside if inside.is_dir() else package.parent / "kernels"


def source(file: str) -> str:
    """Return a file's complete source, as ASCII so that no locale can garble it."""
    texts = {name: (folder() / name).read_text(encoding="utf-8") for name in (*_HEADERS, file)}
    return "".join(f'#line 1 "{name}"\n{re.sub("//.*", "", text)}' for name, text in texts.items())


@cache
def file_of(kernel: str) -> str:
    """Return the name of the file that defines a kernel."""
    return {name: file for file, names in KERNELS.items() for name in names}[kernel]


@cache
def parameters(kernel: str) -> tuple[Parameter, ...]:
    """Read a kernel's declaration. In a template, `Real` is the first template argument."""
    name, *arguments = re.findall(r"\w+", kernel)
    pattern = rf"__global__ void (?:__launch_bounds__\([\w, ]+\) )?{name}\((.*?)\)"
    (declaration,) = re.findall(pattern, source(file_of(kernel)), re.DOTALL)
    found = []
    for text in declaration.split(","):
        kind, *_, label = re.findall(r"\w+", re.sub("const |volatile ", "", text))
        dtype = _DTYPES[arguments[0] if kind == "Real" else kind]
        found.append(Parameter(label, np.dtype(dtype), "*" in text))
    return tuple(found)
