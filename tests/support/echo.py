"""A stand-in worker for testing the producers, and a way to read a topic back."""

import json
import threading
from contextlib import contextmanager

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from fraud_worker.kafka.topics import ensure_topics
from fraud_worker.settings import Settings


def consumer_from_start(brokers, topic, **config):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False, **config})
    partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
    consumer.assign([TopicPartition(topic, number, 0) for number in partitions])
    return consumer


def read_topic(brokers, topic):
    consumer = consumer_from_start(brokers, topic, **{"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    records, unfinished = [], len(consumer.assignment())
    while unfinished:
        record = consumer.poll(60)
        if record.error():
            assert record.error().code() == KafkaError._PARTITION_EOF
            unfinished -= 1
        else:
            records.append(record)
    consumer.close()
    return records


@contextmanager
def echo_worker(brokers, prefix, copies=lambda number: 1, abort_first=False, **decision):
    """Commits `copies(n)` decisions for the nth transaction. With `abort_first`, an aborted attempt precedes them."""
    ensure_topics(Settings(brokers=brokers, prefix=prefix), ["transactions", "decisions"])
    consumer = consumer_from_start(brokers, f"{prefix}transactions")
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": f"{prefix}echo"})
    producer.init_transactions(60)
    producer.list_topics(f"{prefix}decisions", timeout=30)
    stop = threading.Event()

    def publish(ids, finish):
        producer.begin_transaction()
        for id_ in ids:
            body = {"transaction_id": id_, "score": 0.5, "decision": "approve", **decision}
            producer.produce(f"{prefix}decisions", json.dumps(body), id_)
        producer.flush(60)
        finish(60)

    def loop():
        seen = 0
        while not stop.is_set():
            if records := consumer.consume(5000, 0.02):
                ids = [json.loads(record.value())["transaction_id"] for record in records]
                if abort_first:
                    publish(ids, producer.abort_transaction)
                publish([i for n, i in enumerate(ids, seen) for _ in range(copies(n))], producer.commit_transaction)
                seen += len(ids)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        consumer.close()
