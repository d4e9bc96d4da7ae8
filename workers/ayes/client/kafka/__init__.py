"""The client's transport over Kafka.

transport.py is the entry. It gives each call to a role: planner.py opens gates, executor.py answers them,
subscriber.py follows outputs, decision.py waits for a vote, and workers.py reads a thread. The roles see
Kafka only as the Log of interface.py, which log.py implements on a broker and memory.py in memory.

aiokafka retries most things for ever, so every wait here has its own bound.
"""
