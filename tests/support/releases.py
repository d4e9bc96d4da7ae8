"""Earlier releases, from git's history."""

import os
import shutil

from tests.support.deployment import ROOT, output_of, program

# The last commit that had each layout of the local rows.
RELEASES = {2: "0d7ad00", 3: "12d8d91"}
LAST_RELEASE = RELEASES[max(RELEASES)]


def unpack_release(commit, folder):
    """Gives the PYTHONPATH that runs it. A shallow clone needs `git fetch --unshallow` first."""
    if not (source := folder / f"release-{commit}").exists():
        output_of(program("git"), "archive", "--output", archive := f"{source}.tar.gz", commit, cwd=ROOT)
        shutil.unpack_archive(archive, source)
    return os.pathsep.join(str(source / part) for part in ("workers", "schemas"))


def is_within(old, new):
    """Whether all that a release answered is still there. Fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list | tuple):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new
