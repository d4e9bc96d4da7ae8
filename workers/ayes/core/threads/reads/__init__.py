"""Answers questions from the stored rows of threads, and keeps the indexes that only readers need."""
