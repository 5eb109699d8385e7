"""When to refit, in event time."""

from dataclasses import dataclass

from fraud_worker.learner.refit import LEAST_FRAUDS

_FIRST_ROWS = 500
_MANY_NEW = 0.25


@dataclass
class Schedule:
    interval: float
    patience: float = 0.0
    """The interval grows to this share of the history. A backtest sets it, as it waits for every refit."""
    fitted_at: float | None = None
    span: float = 0.0
    rows: int = 0
    frauds: int = 0
    """With `span` and `rows`, what the last refit had."""
    new_frauds: int = 0
    labels_changed: bool = False
    urgent: bool = False

    def is_due(self, now: float, rows: int, trained: bool) -> bool:
        if self.new_frauds >= max(LEAST_FRAUDS, _MANY_NEW * self.frauds) or (self.urgent and rows):
            return True
        if not trained and rows >= max(_FIRST_ROWS, 3 * self.rows):
            return True
        waited = self.fitted_at is not None and now - self.fitted_at >= max(self.interval, self.patience * self.span)
        return waited and (self.labels_changed or rows != self.rows)

    def start(self, now: float, span: float, rows: int, frauds: int) -> None:
        self.fitted_at, self.span, self.rows, self.frauds = now, span, rows, frauds
        self.new_frauds, self.labels_changed, self.urgent = 0, False, False
