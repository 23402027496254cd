"""Feature selection for very wide data, on a GPU or a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpufs.backends import get_backend, set_backend, use_backend

if TYPE_CHECKING:
    from gpufs import datasets, io, plot
    from gpufs import layers as layers  # not in __all__, since it needs an extra
    from gpufs.estimators.l1svc import L1SVC
    from gpufs.estimators.l1svc_cv import L1SVCCV
    from gpufs.estimators.mrmr import MRMR
    from gpufs.estimators.qpfs import QPFS
    from gpufs.estimators.qpfs_cv import QPFSCV
    from gpufs.evaluation.error_curve import ErrorCurve, error_curve
    from gpufs.evaluation.stability import StabilitySelection
    from gpufs.l1svm.path import L1SVMBounds, L1SVMPath, l1svm_bounds, l1svm_path
    from gpufs.qpfs.path import QPFSPath, qpfs_path, solve_qpfs
    from gpufs.similarity.functions import discretize, mutual_info, mutual_info_matrix

__version__ = "0.1.0"

__all__ = [
    "L1SVC",
    "L1SVCCV",
    "MRMR",
    "QPFS",
    "QPFSCV",
    "ErrorCurve",
    "L1SVMBounds",
    "L1SVMPath",
    "QPFSPath",
    "StabilitySelection",
    "datasets",
    "discretize",
    "error_curve",
    "get_backend",
    "io",
    "l1svm_bounds",
    "l1svm_path",
    "mutual_info",
    "mutual_info_matrix",
    "plot",
    "qpfs_path",
    "set_backend",
    "solve_qpfs",
    "use_backend",
]

# Names load on first use, so that `gpufs --help` does not wait for the numerical stack.
_SUBMODULES = {"datasets", "io", "layers", "plot"}
_HOMES = {
    "ErrorCurve": "evaluation.error_curve",
    "L1SVC": "estimators.l1svc",
    "L1SVCCV": "estimators.l1svc_cv",
    "L1SVMBounds": "l1svm.path",
    "L1SVMPath": "l1svm.path",
    "MRMR": "estimators.mrmr",
    "QPFS": "estimators.qpfs",
    "QPFSCV": "estimators.qpfs_cv",
    "QPFSPath": "qpfs.path",
    "StabilitySelection": "evaluation.stability",
    "discretize": "similarity.functions",
    "error_curve": "evaluation.error_curve",
    "l1svm_bounds": "l1svm.path",
    "l1svm_path": "l1svm.path",
    "mutual_info": "similarity.functions",
    "mutual_info_matrix": "similarity.functions",
    "qpfs_path": "qpfs.path",
    "solve_qpfs": "qpfs.path",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"gpufs.{name}")
    if name in _HOMES:
        return getattr(import_module(f"gpufs.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gpufs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
