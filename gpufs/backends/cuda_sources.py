"""Finding the kernels, and reading their parameters from their source. CuPy is not needed here."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

BLOCK = 256
# Without fused multiply-adds, cuts and SMO steps round exactly as they do on a CPU.
OPTIONS = ("--std=c++17", "--fmad=false", f"-DBLOCK={BLOCK}")

# Every instantiation that gpufs launches, by file. The tests compile and emulate exactly these.
KERNELS = {
    "admm.cu": ("admm_step",),
    "binning.cu": ("summarize", "assign_levels", "pack"),
    "information.cu": (
        "information<float, true>",
        "information<float, false>",
        "information<double, true>",
        "information<double, false>",
        "joint_entropy_sum<true>",
        "joint_entropy_sum<false>",
    ),
    "smo.cu": ("add_weighted_rows<float>", "add_weighted_rows<double>", "smo"),
}

_DTYPES = {
    "double": np.float64,
    "float": np.float32,
    "int": np.int32,
    "int64": np.int64,
    "uint64": np.uint64,
    "uint8": np.uint8,
}


@dataclass(frozen=True)
class Parameter:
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
    texts = ((folder() / name).read_text(encoding="utf-8") for name in ("common.cuh", file))
    return f'\n#line 1 "{file}"\n'.join(re.sub(r"//.*", "", text) for text in texts)


@cache
def file_of(kernel: str) -> str:
    return {name: file for file, names in KERNELS.items() for name in names}[kernel]


@cache
def parameters(kernel: str) -> tuple[Parameter, ...]:
    """Read a kernel's declaration. In a template, `Real` is the first template argument."""
    name, *arguments = re.findall(r"\w+", kernel)
    pattern = rf"__global__ void (?:__launch_bounds__\([\w, ]+\) )?{name}\((.*?)\)"
    (declaration,) = re.findall(pattern, source(file_of(kernel)), re.DOTALL)
    found = []
    for text in declaration.split(","):
        kind, *_, label = re.findall(r"\w+", text.replace("const ", ""))
        dtype = _DTYPES[arguments[0] if kind == "Real" else kind]
        found.append(Parameter(label, np.dtype(dtype), "*" in text))
    return tuple(found)
