"""What both processors are built from: their interface to the runtime, and their ways to keep state.

A fact is a record in the changelog, which is the state that lasts. A row is an entry in the local store,
which is worked out from the facts and can always be rebuilt. Read in this order:

    job.py        the interface between the runtime and a processor
    changes.py    what a processor hands back: outputs, facts and rows
    rows.py       how a processor reads the local store
    encoding.py   the format version, and ids as parts of keys
    workspace.py  one thread's rows, cached while a slice changes them
    ordered.py    sorted sets in those rows, which spill into the B+ trees of tree.py
    timers.py     deadlines, kept as rows
    catalog.py    the sorted lists of a partition's threads or gates
"""
