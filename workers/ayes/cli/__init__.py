"""The ayes command."""
