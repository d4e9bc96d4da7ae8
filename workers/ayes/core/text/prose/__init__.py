"""What of a body counts. Every format is reduced to one kind of prose, which both readers search."""
