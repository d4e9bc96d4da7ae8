"""Reads files into events, and publishes them. formats.py chooses the reader for each file."""
