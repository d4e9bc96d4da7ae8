"""Adapts Faust so that it handles slices and loses nothing. No other package imports it."""

import os

# Faust and Mode read these as they are imported. A worker's settings are the AYES_ variables alone.
for _name in [*os.environ]:
    if _name.startswith(("FAUST_", "F_")) or _name in ("DEVLOG", "NO_CYTHON", "TYPEXPR_DEBUG"):
        del os.environ[_name]
