"""Runs Apache Kafka as a child process, on a machine that has neither Docker nor Java."""

from ayes.local.broker.server import LocalBroker

__all__ = ["LocalBroker"]
