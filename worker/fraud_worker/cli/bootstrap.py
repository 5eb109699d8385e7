"""`fraud-worker bootstrap`."""

import argparse

from fraud_worker.cli.common import Commands, add_kafka_flags, settings_from
from fraud_worker.cli.file_flags import add_file_flags


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "bootstrap",
        help="load history into Kafka, so that the worker starts warm",
        description="Load history into Kafka as entity state, ledger and a first model. It publishes no decisions. "
        "Run it before the worker; running it again counts nothing twice.",
    )
    add_file_flags(parser)
    add_kafka_flags(parser)
    parser.set_defaults(handler=_bootstrap)


def _bootstrap(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    from fraud_worker.cli.progress import progress_of
    from fraud_worker.files.source import open_history
    from fraud_worker.operations.bootstrap import bootstrap

    with open_history(args, settings) as history, progress_of("Loading", history.rows) as advance:
        summary = bootstrap(settings, history, advance)
    print(summary)
