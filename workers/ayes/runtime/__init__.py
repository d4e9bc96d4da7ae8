"""Runs the processors on Kafka, so that a crash can repeat an output but never lose or contradict one.

Follow one event in this order:

    lane.py           fetches records, and cuts them into slices: the records of one partition
    faust/            carries each slice through Faust to the partition that it is from
    partition.py      works through the slice, and then moves the offset
    intake.py         decodes each record, and forwards or refuses those that do not belong
    scheduler.py      gives the events to the processor, and sets long work aside as tasks
    writer.py         commits what has changed: outputs, then facts, then rows
    shard.py          keeps the rows in RocksDB

Taking partitions, and giving them up:

    ownership.py      starts the partitions after a recovery, and releases them at a rebalance
    engine.py         says what that needs of Faust
    admission.py      keeps a worker with other rules out of the group
    identity.py       ties a partition's store, changelog and offsets together
    checks.py         stops a partition if those do not fit
    inbox.py          holds recovered facts until their thread or gate is needed

Beside the slices:

    node.py           starts and stops all of this, and is what the HTTP routes talk to
    pacing.py         makes long work share the event loop
    clock.py          appends a tick when a deadline is due
    cleanup.py        clears deleted data out of RocksDB and the compacted topics
    health.py         notices a slice or a recovery that is stuck
    topic_monitor.py  notices a topic that is deleted or gets partitions
    group_monitor.py  asks Kafka for the lag of the whole group

The process itself has halting.py, folders.py, sibling.py, logs.py, metrics.py and errors.py.
"""
