"""Turns other people's files and platforms into events, and takes Ayes's results back to them."""
