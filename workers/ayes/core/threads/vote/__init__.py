"""A thread's vote, from the terms that open it to its decision.

                    +---------+
             +----> | waiting | -----------+
             |      +---------+            | thread.closed
    a rule   v           ^                 v
    ----> +------+       |            +---------+  tick  +---------+
          | open | ------|----------> | closing | -----> | decided |
          +------+       v            +---------+        +---------+
             ^       +-------+             ^                  ^
             +-----> | ready | ------------+                  |
                     +-------+   and from open or ready: tick +

    State      While                                              Its timer rings
    open       none of the others holds                           2 s after `closes_at`, unless on `hold`
    ready      it passes under a rule with `early`                at once
    waiting    it hangs on an unclear voice, a refused update,    never
               or a missing list of voters
    closing    thread.closed has been logged                      at once
    decided    for good. A later `opens_at` starts the next vote.

A timer decides nothing. Once every partition has been read up to that moment, it appends a tick to the log.
The tick decides the vote if that timer is still the vote's own. So no event that Kafka acknowledged earlier
is missed, wherever it was sent.

The broker's clock ends the vote, however late Ayes reads the log. From then until the decision, a change of
terms is refused, and a comment or a ruling is deferred. A waiting vote still takes what it waits for.

    terms.py         merges the updates of the terms
    rule.py          says whether a count passes
    count.py         says whose voice binds, and keeps the count
    timers.py        keeps the timers of a partition's votes
    transitions.py   takes the vote from state to state
    deferral.py      keeps late events out of the count
    storing.py       puts terms and decisions into the thread
    decision.py      says who stands where
"""
