"""The client's log on Kafka. aiokafka retries most things for ever, so every wait here has its own bound."""

from ayes.client.kafka.log import KafkaLog

__all__ = ["KafkaLog"]
