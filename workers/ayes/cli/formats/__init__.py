"""Files as people have them, read into events."""

from ayes.cli.formats.files import EventFiles
from ayes.cli.formats.options import FileOptions, FilePaths

__all__ = ["EventFiles", "FileOptions", "FilePaths"]
