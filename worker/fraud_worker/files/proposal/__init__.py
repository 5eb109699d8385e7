"""Proposes settings for a file of transactions: the work behind `fraud-worker init`."""
