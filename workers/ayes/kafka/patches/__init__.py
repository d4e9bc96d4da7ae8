"""All the code that reaches into aiokafka's internals, which is why aiokafka's version is pinned.

    File          What aiokafka 0.14 does
    clients.py    asks for metadata without a pause, and drops a batch whose partition has no leader
    groups.py     ignores a coordinator's errors, and has no public way to rejoin or leave a group
    failover.py   waits 40 seconds for a frozen broker, and holds up its other connections meanwhile
    batches.py    expands a compressed batch whole, and fails on a header name that is not UTF-8
    login.py      hides why a login failed, and takes a rejected OAuth token for success
    shutdown.py   never stops while it has records that Kafka has not taken
    topic_ids.py  cannot ask for a topic's id
    packing.py    has no call that appends many records, and its call for one is slow

tests/unit/test_aiokafka_faults.py shows each fault in plain aiokafka. When one of those tests fails after an
upgrade, the fault is mended, and its patch can go.
"""
