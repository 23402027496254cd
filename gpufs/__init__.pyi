from . import datasets as datasets
from . import io as io
from . import layers as layers
from . import plot as plot
from .backends import get_backend as get_backend
from .backends import set_backend as set_backend
from .backends import use_backend as use_backend
from .estimators.l1svc import L1SVC as L1SVC
from .estimators.l1svc_cv import L1SVCCV as L1SVCCV
from .estimators.mrmr import MRMR as MRMR
from .estimators.qpfs import QPFS as QPFS
from .estimators.qpfs_cv import QPFSCV as QPFSCV
from .evaluation.error_curve import ErrorCurve as ErrorCurve
from .evaluation.error_curve import error_curve as error_curve
from .evaluation.stability import StabilitySelection as StabilitySelection
from .l1svm.path import L1SVMBounds as L1SVMBounds
from .l1svm.path import L1SVMPath as L1SVMPath
from .l1svm.path import l1svm_bounds as l1svm_bounds
from .l1svm.path import l1svm_path as l1svm_path
from .qpfs.path import QPFSPath as QPFSPath
from .qpfs.path import qpfs_path as qpfs_path
from .qpfs.path import solve_qpfs as solve_qpfs
from .similarity.functions import discretize as discretize
from .similarity.functions import mutual_info as mutual_info
from .similarity.functions import mutual_info_matrix as mutual_info_matrix

__version__: str
