"""Kafka plumbing that the worker, the client and the commands share. It never imports Faust."""
