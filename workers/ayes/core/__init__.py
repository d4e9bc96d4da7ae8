"""All that decides a result. It has no I/O, clock or randomness: events go in, and changes come out."""
