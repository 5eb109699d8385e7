"""The limit: consume and produce in Kafka transactions, and do nothing else. Arguments: brokers, input topic, name."""

import sys

from confluent_kafka import Consumer, Producer, TopicPartition

brokers, source, name = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": name,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,
    }
)
producer = Producer({"bootstrap.servers": brokers, "transactional.id": name, "linger.ms": 20, "retry.backoff.ms": 2})
producer.init_transactions()
consumer.subscribe([source])
while True:
    if messages := consumer.consume(4096, 0.05):
        producer.begin_transaction()
        for message in messages:
            producer.produce(name, message.value(), message.key())
        positions = [TopicPartition(source, it.partition, it.offset) for it in consumer.position(consumer.assignment())]
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()
