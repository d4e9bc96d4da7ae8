"""Tables of events, and Polis's exports."""
