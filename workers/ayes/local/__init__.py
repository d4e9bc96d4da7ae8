"""Runs Ayes on one machine: a local broker, a supervised worker and the demo."""
