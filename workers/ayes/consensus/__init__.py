"""Threads: from comment events to scores."""
