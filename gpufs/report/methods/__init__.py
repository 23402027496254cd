"""The methods that the command line and the report know. A new one is a class and an entry here.

The entries are names, so that `gpufs --help` can list them without importing NumPy.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpufs.report.methods.interface import Method

METHODS = {
    "qpfs": "gpufs.report.methods.qpfs:QPFSMethod",
    "qpfs-signed": "gpufs.report.methods.qpfs:SignedQPFSMethod",
    "l1svm": "gpufs.report.methods.l1svm:L1SVMMethod",
    "mrmr": "gpufs.report.methods.greedy:MRMRMethod",
    "jmi": "gpufs.report.methods.greedy:JMIMethod",
    "cmim": "gpufs.report.methods.greedy:CMIMMethod",
    "univariate": "gpufs.report.methods.univariate:UnivariateMethod",
}


def find_method(name: str) -> type["Method"]:
    return resolve_name(METHODS[name])
