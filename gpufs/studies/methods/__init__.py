"""The methods that the command line and the report know. A new one is a class and an entry here.

The entries are names, so that `gpufs --help` can list them without importing NumPy.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpufs.studies.methods.interface import Method

METHODS = {
    "qpfs": "gpufs.studies.methods.qpfs:QPFSMethod",
    "qpfs-signed": "gpufs.studies.methods.qpfs:SignedQPFSMethod",
    "l1svm": "gpufs.studies.methods.l1svm:L1SVMMethod",
    "mrmr": "gpufs.studies.methods.greedy:MRMRMethod",
    "jmi": "gpufs.studies.methods.greedy:JMIMethod",
    "cmim": "gpufs.studies.methods.greedy:CMIMMethod",
    "univariate": "gpufs.studies.methods.univariate:UnivariateMethod",
}


def find_method(name: str) -> type["Method"]:
    return resolve_name(METHODS[name])
