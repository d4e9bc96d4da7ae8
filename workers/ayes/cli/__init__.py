"""The ayes command."""

from ayes.cli.app import main

__all__ = ["main"]
