"""Real Kafka for tests."""

import pytest

from tools.local_kafka import LocalKafka, missing_tools


def local_kafka(data_dir, port=None, extra_properties=None):
    """A broker that has not started yet. Skips the test where Java or Maven is missing."""
    if advice := missing_tools():
        pytest.skip(advice)
    return LocalKafka(data_dir, port, extra_properties)
