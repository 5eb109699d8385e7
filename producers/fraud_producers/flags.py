"""The flags that describe a simulation."""

import argparse
import math
from datetime import UTC, datetime

from fraud_worker.cli.common import duration

# Each of these flags sets the field of `Scenario` that has its name.
SCENARIO_FLAGS = (
    *("seed", "start", "cards", "merchants", "churn", "fraud_share", "overlap", "new_attack_at", "surge_at"),
    *("report_share", "delay", "withdrawn_share", "outage_at", "outage_duration", "reviews_per_day", "must_review"),
)


def positive(text: str) -> float:
    if not 0 < float(text) <= 1e12:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0, and up to 1e12")
    return float(text)


def count(text: str) -> int:
    return math.ceil(positive(text))


def positive_duration(text: str) -> float:
    return positive(str(duration(text)))


def moment(text: str) -> float:
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def delay_range(text: str) -> tuple[float, float]:
    shortest, _, longest = text.partition("-")
    return duration(shortest), duration(longest or shortest)


def report_share(text: str) -> float | tuple[tuple[float, float], ...]:
    if ":" not in text:
        return float(text)
    return tuple((float(amount), float(share)) for amount, share in (band.split(":") for band in text.split(",")))


def add_scenario_flags(parser: argparse.ArgumentParser, default_cards: int) -> None:
    parser.set_defaults(default_cards=default_cards)
    add = parser.add_argument_group("traffic", "A cue (--...-at) is a span of event time from the start.").add_argument
    add("--seed", type=int, metavar="N", help="seeds every random choice (default: 0)")
    add("--start", type=moment, metavar="TIME", help="the first event time, such as 2025-03-01T09:00Z")
    add("--speed", type=positive, metavar="N", help="seconds of event time in a second; 1 is real time")
    add(
        "--cards",
        type=count,
        metavar="N",
        help=f"cards in use (default: {default_cards}, or what --rate and --speed imply)",
    )
    add("--merchants", type=count, metavar="N", help="merchants in all (default: one for every 20 cards, at least 50)")
    add("--churn", type=float, metavar="SHARE", help="cards replaced by new ones each day (default: 0)")
    add("--fraud-share", type=float, metavar="SHARE", help="transactions that are fraud (default: 0.01)")
    add("--overlap", type=float, metavar="SHARE", help="attack-like transactions that are legitimate (default: 0)")
    add("--new-attack-at", type=duration, metavar="DURATION", help="start a new kind of attack")
    add("--surge-at", type=duration, metavar="DURATION", help="flood one merchant with card testing for 3 hours")
    add = parser.add_argument_group("labels").add_argument
    add(
        "--report-share",
        type=report_share,
        metavar="SHARE",
        help="frauds ever reported (default: 0.5); by amount as 0:0.2,100:0.6",
    )
    add("--delay", type=delay_range, metavar="RANGE", help="time to a report, such as 20d-90d (default: 10m-1d)")
    add("--withdrawn-share", type=float, metavar="SHARE", help="reports that are mistakes (default: 0.02)")
    add("--outage-at", type=duration, metavar="DURATION", help="hold all labels back for a while")
    add("--outage-duration", type=duration, metavar="DURATION", help="for how long (default: 1d)")


def add_analyst_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("feedback", "With any of these, the stream reads the decisions.").add_argument
    add("--reviews-per-day", type=float, metavar="N", help="analysts review this many of the top alerts")
    add("--must-review", action="store_true", help="analysts review every alert marked must-review")
    add("--declines", action="store_true", help="declined transactions are never reported, even without analysts")
