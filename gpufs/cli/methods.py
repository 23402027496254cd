"""Which flags go with which methods."""

from argparse import Namespace
from collections.abc import Sequence

from gpufs.studies import METHODS, find_method
from gpufs.studies.data import StudyData
from gpufs.studies.methods import SelectionMethod

# These change the question, so methods that are compared must all take them.
_FOR_ALL_OR_NONE = ("keep", "adjust_for")


def make_method(name: str, options: Namespace, data: StudyData) -> SelectionMethod:
    own = dict(vars(options))
    for flag in own:
        users = _users_of(flag, options)
        if users and name not in users:
            own[flag] = None
    return find_method(name)(own, data.samples, data.kept)


def refuse_idle_flags(options: Namespace, names: Sequence[str]) -> None:
    """Raise for a flag that would do nothing for the named methods."""
    method_flag = "--methods" if options.command == "compare" else "--method"
    for flag, value in vars(options).items():
        users = _users_of(flag, options)
        if value is None or not users:
            continue
        n_using = len(set(names) & set(users))
        if n_using < (len(names) if flag in _FOR_ALL_OR_NONE else 1):
            spelled = "--" + flag.replace("_", "-")
            listed = " or ".join(filter(None, [", ".join(users[:-1]), users[-1]]))
            raise ValueError(f"{spelled} applies only to {method_flag} {listed}.")
    if options.measure not in (None, "mutual_info") and options.binning:
        raise ValueError("--binning applies only to --measure mutual_info.")
    if not all(takes_the_variables(name, options) for name in names):
        raise ValueError("--adjust-for needs --measure signed_correlation.")
    if options.bins and options.binning not in ("quantile", "uniform"):
        raise ValueError("--bins needs --binning quantile or uniform.")


def takes_the_variables(name: str, options: Namespace) -> bool:
    """Tell whether a method can honour any `--keep` and `--adjust-for`."""
    flags = find_method(name).flags
    if options.adjust_for and "measure" in flags and options.measure != "signed_correlation":
        return False
    return all(flag in flags for flag in _FOR_ALL_OR_NONE if getattr(options, flag))


def _users_of(flag: str, options: Namespace) -> list[str]:
    """List the methods that a flag is for. A flag that is for all has none."""
    if flag == "class_weight" and options.command == "study":  # where it is the rule's
        return []
    return [name for name in METHODS if flag in find_method(name).flags]
