import pytest
from confluent_kafka.admin import AdminClient

from tests.support.audit import Audit
from tests.support.traffic import FREQUENT_WORK, Traffic
from tests.support.worker import Site


@pytest.fixture
def empty_site(brokers, prefix, tmp_path):
    """No topic exists yet."""
    with Site(brokers, prefix, tmp_path, FREQUENT_WORK) as site:
        yield site


@pytest.fixture
def site(empty_site):
    return empty_site.create_topics()


@pytest.fixture
def traffic(site):
    return Traffic(site)


@pytest.fixture
def audit(traffic):
    with Audit(traffic) as audit:
        yield audit


@pytest.fixture
def admin(brokers):
    return AdminClient({"bootstrap.servers": brokers})
