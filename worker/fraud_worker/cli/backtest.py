"""`fraud-worker backtest`."""

import argparse
from pathlib import Path

from fraud_worker.cli.common import Commands, add_config_flag, settings_from
from fraud_worker.cli.file_flags import add_file_flags


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "backtest",
        help="replay history through the worker, and report how it did",
        description="Replay files through the scorer and the learner in event time, showing no label before it was "
        "known. Writes decisions.parquet, report.html and report.json.",
    )
    add_file_flags(parser)
    add_config_flag(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.set_defaults(handler=_backtest)


def _backtest(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    from fraud_worker.backtest.run import backtest
    from fraud_worker.cli.progress import progress_of
    from fraud_worker.files.source import open_history

    with open_history(args, settings) as history, progress_of("Scoring", history.rows) as advance:
        report = backtest(settings, history, args.out, advance)
    print(report["estimated"])
