"""The gate: executors echo their reading of a plan, and one verdict says whether they all agree.

A round is one request to the executors, with their echoes. Follow one echo in this order:

    processor.py  takes each event of a partition, and hands back what has changed
    inputs.py     turns the event into an input of the state machine; openings.py decodes openings
    history.py    is all that is known of one gate
    machine.py    has every transition, under a diagram of the states
    readings.py   picks out the values of an echo that are compared
    judging.py    compares one round's echoes
    messages.py   words the request or the verdict
    facts.py      stores each input that changed the gate
    store.py      keeps the facts, the timers and a cache of gates

For reading, views.py shows one gate and lists.py lists them. outcomes.py says how each executor did, and
stats.py adds that up. repair.py serves a repair.
"""
