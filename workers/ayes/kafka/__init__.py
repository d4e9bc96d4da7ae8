"""The Kafka code that the worker, the client and the commands share. It never imports Faust.

Read it in this order:

    connection.py    where Kafka is, and how to log in; oauth.py gets the tokens for OAUTHBEARER
    records.py       the types of records
    partitioning.py  which partition a thread or a gate lives on
    retry.py         the one policy for waiting out an outage
    producer.py      the one producer
    consumer.py      the one consumer, and a scan of a whole topic
    admin.py         describes topics and groups; group.py adds offsets and lag
    topics.py        creates and checks the topics, with replication.py and rights.py

patches/ holds all that reaches into aiokafka's internals.
"""
