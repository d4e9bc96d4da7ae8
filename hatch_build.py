"""Compiles the modules that every comment passes through, with mypyc, if there is a C compiler.

An editable install is never compiled, since an edit would not take effect. Nor is any with AYES_BUILD=source.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# mypyc makes a list of a generator expression, which would turn a page of a scan into all of it.
_EAGER = "Treating generator comprehension as list"
_SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

flags = ["--follow-imports=silent", "--ignore-missing-imports"]
modules = mypycify([*flags, *sys.argv[1:]], debug_level="0", group_name="ayes.compiled")
setup(name="ayes", packages=[], ext_modules=modules, script_args=["-q", "build_ext", "--build-lib=built"])
"""


def _can_compile() -> bool:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
    has_tools = shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()
    return bool(has_tools) and sys.platform != "win32" and os.environ.get("AYES_BUILD") != "source"


class Compile(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return self.config["tools"] if _can_compile() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or not _can_compile():
            return
        self._scratch = TemporaryDirectory()  # It must outlast this call.
        folder = Path(self._scratch.name)
        for package in self.build_config.packages:
            shutil.copytree(Path(self.root, package), folder / Path(package).name)
        (folder / "mypy.ini").write_text("[mypy]\nplugins = pydantic.mypy\n")
        command = [sys.executable, "-c", _SETUP, *(f"ayes/{name}.py" for name in self.config["modules"])]
        build = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if build.returncode or _EAGER in build.stdout:
            advice = "Ayes could not be compiled. To install it as it is, set AYES_BUILD=source."
            raise RuntimeError(f"{build.stdout}{build.stderr}\n{advice}")
        for path in (folder / "built").rglob("*.so"):
            build_data["force_include"][str(path)] = str(path.relative_to(folder / "built"))
        build_data |= {"pure_python": False, "infer_tag": True}
