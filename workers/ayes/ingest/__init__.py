"""The way in: the one check of an event, and other people's formats as events."""
