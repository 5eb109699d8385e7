"""A label, after the user's layout has been mapped to ours."""

from typing import Literal, NamedTuple


class Label(NamedTuple):
    transaction_id: str
    value: Literal["fraud", "legitimate", "unknown"]
    known_at: float
    source: Literal["report", "review"] = "report"
    batch: str | None = None
