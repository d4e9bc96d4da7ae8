"""The outside world: other people's files and platforms as events, and Ayes's outputs for them."""
