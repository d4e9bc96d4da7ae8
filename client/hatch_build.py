"""Takes the client's files from the checkout. A source archive already has them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Gather(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not Path(self.root, "PKG-INFO").exists():
            for source in self.config["sources"]:
                build_data["force_include"][str(Path(self.root).parent / source)] = source.partition("/")[2]
