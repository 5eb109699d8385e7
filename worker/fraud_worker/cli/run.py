"""`fraud-worker run`."""

import argparse
from pathlib import Path

from fraud_worker.cli.common import Commands, add_kafka_flags, settings_from


def register(commands: Commands) -> None:
    summary = "score transactions from Kafka, and learn from labels"
    parser = commands.add_parser(
        "run", help=summary, description=f"Run the service: {summary}. SIGTERM stops it cleanly."
    )
    add_kafka_flags(parser)
    parser.add_argument("--role", choices=["all", "scorer", "learner"], help="what this process runs (default: all)")
    parser.add_argument("--state-dir", type=Path, metavar="DIR", help="the learner's cache (default: fraud-state)")
    parser.add_argument(
        "--metrics-port", type=int, metavar="PORT", help="serves /metrics, /healthz and /readyz (default: 9108)"
    )
    parser.add_argument("--metrics-host", metavar="ADDRESS", help="the address of that port (default: 127.0.0.1)")
    parser.set_defaults(handler=_run)


def _run(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    from fraud_worker.service.run import run

    run(settings, args.config)
