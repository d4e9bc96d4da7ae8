"""Tells the operator's targets what the workers publish. See docs/notify.md."""
