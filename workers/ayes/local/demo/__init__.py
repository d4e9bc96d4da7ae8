"""The sample that `ayes demo` plays, and the code that plays it."""
