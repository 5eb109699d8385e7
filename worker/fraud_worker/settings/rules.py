"""Rules that force a decision. They are data, and are never evaluated as code."""

from typing import Literal, Self

from pydantic import Field, StrictInt, StrictStr, model_validator

from fraud_worker.settings.base import Name, Table


class Condition(Table):
    """One test of a field, a feature or the score. A missing value passes none."""

    field: Name
    """`score`, a field named in `[fields]`, or a feature as `fraud-worker lookup` shows it."""
    one_of: list[StrictStr | StrictInt] | None = Field(default=None, repr=False)
    """For entities and categories: the values that match."""
    above: float | None = None
    """For numbers: the value must be greater."""
    below: float | None = None
    """For numbers: the value must be smaller."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.one_of is None) == (self.above is None and self.below is None):
            raise ValueError("a condition takes either one_of, or above and below")
        return self


class Rule(Table):
    """Forces a decision where all its conditions hold. The first rule that matches wins."""

    name: Name
    """Shown in the decision's reasons."""
    decision: Literal["approve", "review", "decline"]
    """The decision to force."""
    when: list[Condition] = Field(min_length=1)
    """The conditions."""
