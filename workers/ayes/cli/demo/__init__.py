"""ayes demo"""

from ayes.cli.demo.command import demo

__all__ = ["demo"]
