"""The reader: a model takes a side for each comment that names none, and its reading goes into the log.

Read it in this order:

    stances.py     what a model is asked, and what it answers
    entailment.py  a model on this machine's CPU; endpoint.py asks one over HTTP
    comments.py    which comments and which of their words are read, and the events that result
    threads.py     what each thread proposes, and when its comments must be read again
    reader.py      follows the comments topic

The executor that answers gates with a model is ayes.client.models.
"""
