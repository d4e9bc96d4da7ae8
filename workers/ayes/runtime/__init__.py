"""Runs the processors on Kafka: slices, the order of a commit, the store and timers."""
