"""One backtest: history in; decisions and reports out."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fraud_worker.backtest.decisions_file import DecisionsFile
from fraud_worker.backtest.pipeline import LARGEST_STEP, Pipeline
from fraud_worker.files.source import History
from fraud_worker.files.workspace import private_folder
from fraud_worker.settings import Settings


def backtest(settings: Settings, history: History, out: Path, advance: Callable[[int], None]) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    with private_folder() as folder, DecisionsFile(out / "decisions.parquet", history.integer_ids) as decisions:
        pipeline = Pipeline(settings, folder / "ledger")
        pipeline.add_labels(history.labels)
        for step in pipeline.run(history.batches(8 * LARGEST_STEP)):
            decisions.add(step.scored.decisions)
            advance(len(step.table))
        pipeline.finish(history.end)
        quality = pipeline.learner.measure()
    served = quality.models.get("serving")
    figures = {
        "precision": served and served.precision,
        "recall": served and served.recall,
        "label_frequency": quality.label_frequency,
    }
    estimated: dict[str, Any] = {name: asdict(it) if it else None for name, it in figures.items()}
    edges = [datetime.fromtimestamp(it, UTC).isoformat() for it in quality.window or (history.start, history.end)]
    report = {"estimated": estimated | {"window": {"start": edges[0], "end": edges[1]}, "basis": quality.basis}}
    (out / "report.json").write_text(json.dumps(report, indent=2))
    return report
