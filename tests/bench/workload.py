"""The seeded stream of events that every benchmark uses."""

import random
from bisect import bisect
from functools import cache
from itertools import accumulate

import orjson

THREADS = 10_000
AUTHORS = 100_000
PAGES = 50_000
BODY_BYTES = 300
LINK_SHARE = 0.25
EDIT_SHARE = DELETE_SHARE = 0.05

VOCABULARY = """
the of and to a in that is for it on with as was this be are not but by at from or we have an they which
would about there more when if so what can will all one their out up some could them than then other time
only new council budget proposal evidence school traffic survey costs residents support back report 2019 40%
long-term it's doesn't street, plan. however, data. why? figures, year. (roughly) well-known people change
public risk
"""
