"""Reads CSV and TSV files into events: tables of events, and Polis's exports."""
