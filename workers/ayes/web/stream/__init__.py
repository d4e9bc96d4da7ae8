"""The routes that answer with server-sent events.

route.py serves each connection. It first sends the current state, from state.py, and then the updates that
feed.py reads from Kafka and updates.py holds for each reader. requests.py makes an executor's stream,
verdicts.py a planner's, and meter.py an anonymous reader's.
"""
