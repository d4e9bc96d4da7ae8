"""The adapter that makes Faust carry slices and lose nothing. No other package imports Faust.

Faust supplies the agents, the changelog recovery, the partition assignment and the web server. Its version is
pinned, since these files subclass its internals. Each says where it differs from stock Faust, and why.

    consumer.py   joins the group, and hands each slice to Faust as one event
    app.py        sets Faust up, with one agent for each input topic
    recovery.py   reads the changelogs after a rebalance
    store.py      writes what recovery reads into the shards

Faust's `exactly_once` is not used: it commits without the changelog, and never rolls the store back. Nor are
its timers, which also fire for partitions that a worker has lost.
"""

import os

# Faust and Mode read these as they are imported. A worker's settings are the AYES_ variables alone.
for _name in [*os.environ]:
    if _name.startswith(("FAUST_", "F_")) or _name in ("DEVLOG", "NO_CYTHON", "TYPEXPR_DEBUG"):
        del os.environ[_name]
