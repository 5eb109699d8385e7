"""The ranking as rows of text."""

from fraud_worker.backtest.compare.judge import MEASURES
from fraud_worker.backtest.figures import Json


def ranking_table(result: Json) -> list[list[str]]:
    """The first row is the header."""
    header = ["strategy", "AP (90% interval)", "gain", "precision", "recall", "F1", "fit s", "µs/row"]
    if result["ranking"][0]["true"]:
        header += ["true AP", "true precision", "true recall", "true F1"]
    return [header, *(_row(row, result["current"]) for row in result["ranking"])]


def _row(row: Json, current: str) -> list[str]:
    ranking, *of_alerts = (row["estimated"][measure] for measure in MEASURES)
    gain = row["gain"] if row["strategy"] != current else None
    return [
        row["strategy"],
        "{value:.3f} ({low:.2f} to {high:.2f})".format(**ranking),
        f"{gain['value']:+.3f} ±{(gain['high'] - gain['low']) / 2:.3f}" if gain else "-",
        *(f"{figure['value']:.3f}" if figure else "-" for figure in of_alerts),
        f"{row['fit_seconds']:.1f}",
        f"{row['score_microseconds']:.2f}",
        *(f"{value:.3f}" for value in (row["true"] or {}).values()),
    ]
