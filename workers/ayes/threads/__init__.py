"""Threads: from comment events to facts, voices, scores and citation rows."""
