"""CPU for each transaction on input of other shapes, through real Kafka, against the plain message in the same run.

python -m benchmarks.shapes [--rows 250000] [--only NAME ...]
"""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.speed import run_worker
from benchmarks.stage import default_layout, own_kafka, send_backlog, trained_site

RNG = np.random.default_rng(0)
NUMBERS, CATEGORIES = [f"n{n}" for n in range(120)], [f"c{n}" for n in range(25)]
NESTED = ["payment.geo.km", "payment.device.channel"]


def replaced(table, **columns):
    return pa.table({name: columns.get(name, table[name]) for name in default_layout(table).column_names})


def wide(table):
    rows, table = len(table), default_layout(table)
    for name in NUMBERS:
        table = table.append_column(name, pa.array(RNG.normal(size=rows).round(4), mask=RNG.random(rows) < 0.3))
    for name in CATEGORIES:
        table = table.append_column(name, pa.array(RNG.zipf(1.5, rows) % 5000).cast(pa.string()))
    return table


def nested(table):
    return (
        default_layout(table).append_column(NESTED[0], table["distance_km"]).append_column(NESTED[1], table["channel"])
    )


def long_ids(table):
    return replaced(
        table, **{it: pc.utf8_lpad(table[it], 200, "0") for it in ("transaction_id", "card_id", "merchant_id")}
    )


def one_merchant(table):
    return replaced(table, merchant_id=pc.if_else(RNG.random(len(table)) < 0.5, "giant", table["merchant_id"]))


def dead_letters(table):
    return replaced(table, amount=pc.if_else(RNG.random(len(table)) < 0.05, 1e20, table["amount"]))


SHAPES = {
    "plain": (default_layout, {}),
    "150-fields": (wide, {"fields": {"numeric": NUMBERS, "categorical": CATEGORIES}}),
    "nested": (nested, {"fields": {"numeric": NESTED[:1], "categorical": NESTED[1:]}}),
    "200-character-ids": (long_ids, {}),
    "one-merchant-has-half": (one_merchant, {}),
    "5%-dead-letters": (dead_letters, {}),
    "5%-alerts": (default_layout, {"alerts": {"policy": "budget", "budget": 15_000}}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=250_000)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    args = parser.parse_args()
    with own_kafka() as (brokers, folder):
        for name in args.only:
            shape, settings = SHAPES[name]
            history = default_layout if shape in (dead_letters, long_ids) else shape
            with trained_site(brokers, folder, f"{name.replace('%', '')}.", settings, history, 40_000) as (
                site,
                simulator,
            ):
                send_backlog(site, simulator, args.rows, shape)
                costs = {role: np.median(cost) for role, (cost, _) in run_worker(site, args.rows).items()}
                print(f"| {name} | {costs['scorer']:.1f} | {costs['scorer and learner']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
