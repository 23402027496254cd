"""The options that define the objective."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpufs._utils.options import bad_value, check_boolean, check_choice, check_positive
from gpufs.inputs.rules import InputRules

_NAN_REMEDY = (
    "The L1 discriminant cannot use missing values. Fill them first, or pass impute=True to fill "
    "them with the mean of the training rows."
)


@dataclass(frozen=True)
class Model:
    loss: str
    fit_intercept: bool
    standardize: bool
    impute: bool
    class_weight: Any

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, ("hinge", "absolute"))
        check_boolean("fit_intercept", self.fit_intercept)
        check_boolean("standardize", self.standardize)
        check_boolean("impute", self.impute)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_positive(f"class_weight[{label!r}]", weight)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            allowed = "None, 'balanced' or a dict from class to weight"
            raise bad_value("class_weight", allowed, self.class_weight)

    @property
    def input_rules(self) -> InputRules:
        nan_remedy = None if self.impute else _NAN_REMEDY
        return InputRules(
            classes_only=True,
            numbers_only=True,
            nan_remedy=nan_remedy,
            fills_nan=self.impute,
            needs_memory=True,
        )
