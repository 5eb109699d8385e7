"""Settles what is ambiguous in a file."""

from fraud_worker.settings.base import Table


class Files(Table):
    """How to read files. Needed only where a message asks for it."""
