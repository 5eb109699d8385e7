"""Drives the scorer and the learner from files, and reports on them."""
