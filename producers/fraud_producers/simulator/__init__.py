"""A seeded, endless stream of card transactions, with late and partial fraud labels."""

from fraud_producers.simulator.batch import SIMULATOR_FIELDS, Batch
from fraud_producers.simulator.rows import Kind
from fraud_producers.simulator.scenario import LARGE_REPORTED_MORE, Scenario
from fraud_producers.simulator.simulator import Simulator

__all__ = ["LARGE_REPORTED_MORE", "SIMULATOR_FIELDS", "Batch", "Kind", "Scenario", "Simulator"]
