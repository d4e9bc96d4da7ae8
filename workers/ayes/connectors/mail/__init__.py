"""Reads mail into events.

Each message is a comment, in the thread that its references and subject give it.
"""
