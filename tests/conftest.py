import os
import shutil
import uuid

import pytest

from tests.support.broker import local_kafka


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """The address of a real Kafka that all tests share."""
    kafka = local_kafka(tmp_path_factory.mktemp("kafka")).start()
    yield kafka.brokers
    kafka.kill()
    shutil.rmtree(kafka.data_dir / "logs")


@pytest.fixture
def prefix():
    """Keeps a test's topics and groups apart from all others."""
    return f"test-{uuid.uuid4().hex[:12]}."


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))


def _forbid_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() in ("true", "1"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[2]}"
    return report
