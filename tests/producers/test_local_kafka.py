import socket

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.broker import local_kafka
from tools.local_kafka import BrokerError


def test_committed_records_survive_a_crash_and_aborted_ones_stay_hidden(tmp_path):
    with local_kafka(tmp_path) as kafka:
        producer = Producer({"bootstrap.servers": kafka.brokers, "transactional.id": "writer"})
        producer.init_transactions(60)
        for value, finish in ((b"aborted", producer.abort_transaction), (b"committed", producer.commit_transaction)):
            producer.begin_transaction()
            producer.produce("records", value)
            producer.flush(60)
            finish(60)
        del producer, finish
        kafka.kill()
        kafka.start()
        consumer = Consumer({"bootstrap.servers": kafka.brokers, "group.id": "reader"})
        consumer.assign([TopicPartition("records", 0, 0)])
        assert consumer.poll(60).value() == b"committed"
        consumer.close()
    assert kafka.pid is None


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BrokerError, match="cannot listen"):
        local_kafka(tmp_path, taken.getsockname()[1]).start()
