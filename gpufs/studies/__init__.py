"""A whole study: its data, a selection, its nested evaluation, and the verdict on it.

`METHODS` holds the names of classes, so that `gpufs --help` can list them without importing NumPy.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpufs.studies.methods import SelectionMethod

METHODS = {
    "qpfs": "gpufs.studies.methods:QPFSMethod",
    "qpfs-signed": "gpufs.studies.methods:SignedQPFSMethod",
    "l1svm": "gpufs.studies.methods:L1SVMMethod",
    "mrmr": "gpufs.studies.methods:MRMRMethod",
    "jmi": "gpufs.studies.methods:JMIMethod",
    "cmim": "gpufs.studies.methods:CMIMMethod",
    "univariate": "gpufs.studies.methods:UnivariateMethod",
}


def find_method(name: str) -> type["SelectionMethod"]:
    return resolve_name(METHODS[name])
