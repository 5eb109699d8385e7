"""Drives the scorer and the learner from Kafka, by the wall clock."""
