"""Earlier releases, from git's history."""

import os
import shutil

from tests.support.deployment import ROOT, output_of, program

# The last commit that had each layout of the local rows.
RELEASES = {1: "3e67f87", 2: "0d7ad00"}
LAST_RELEASE = RELEASES[max(RELEASES)]


def unpack_release(commit, folder):
    """Gives the PYTHONPATH that runs it. A shallow clone needs `git fetch --unshallow` first."""
    if not (source := folder / f"release-{commit}").exists():
        output_of(program("git"), "archive", "--output", archive := f"{source}.tar.gz", commit, cwd=ROOT)
        shutil.unpack_archive(archive, source)
    return os.pathsep.join(str(source / part) for part in ("workers", "schemas"))
