"""The cost of reading sources and stance: `python -m benchmarks.extraction`. Exits 1 on a miss.

Each figure is a CPU time or a ratio of two, the best of several interleaved runs.
"""

import json
import random
import sys
import time

from ayes.core.text.comment import read_comment
from ayes.core.text.sources.urls import cite_recent
from ayes_schemas import CommentPosted, limits
from ayes_schemas.decoding import decode_comment

MAX_GROWTH = 15  # for ten times the size
MAX_SECONDS = 0.25  # for one body of TIMED_BYTES
TIMED_BYTES = 256 * limits.KIB
MAX_COST = 4  # times that of validation
COMMENTS = 4000

# Format, start and repeated part. The link at the start makes sure that the body is parsed.
# Each repeat has its own number for {n}.
LINK = "+1 https://example.org/a "
AWKWARD = {
    "open brackets": ("markdown", LINK, "["),
    "unclosed links": ("markdown", LINK, "[a]("),
    "nested images": ("markdown", LINK, "![a"),
    "emphasis in a path": ("markdown", LINK, "/*a*/_b"),
    "nested quotes": ("markdown", LINK + "\n", ">"),
    "nested lists": ("markdown", LINK + "\n", "+ "),
    "backticks": ("markdown", LINK, "`a``"),
    "table": ("markdown", LINK + "\n\n|a|b|\n|-|-|\n", "|a|b|\n"),
    "footnotes": ("markdown", LINK + "\n\n", "[^a]: [^a]\n"),
    "tags in Markdown": ("markdown", LINK, "<b><i>"),
    "block of tags": ("markdown", LINK + "\n\n<div>", "<b>&lt;"),
    "nested tags": ("html", LINK, "<div><blockquote>"),
    "unclosed tags": ("html", LINK, "<a href='"),
    "unclosed comments": ("html", LINK, "<!--"),
    "entities": ("html", LINK, "&#x2F;&amp"),
    "endless URL": ("markdown", "https://example.org/", "a/"),
    "endless host": ("text", "https://", "a."),
    "URL of brackets": ("text", "https://example.org/", "("),
    "links in brackets": ("text", "", "(http://a.org/("),
    "links in Japanese": ("text", "", "http://a.org/aを"),
    "endless DOI": ("text", "", "10.1000/"),
    "labels": ("text", "", "ISBN 9 RFC arXiv: PMID "),
    "spaces after a label": ("text", "+1 PMID", " "),
    "markers": ("text", "", "+1 day\nI agree\n"),
    "markers in sentences": ("text", "", "and so, " * 70 + "I am leaning towards a -1 (binding) "),
    "modifiers": ("text", "", "re " * 66 + "x ACK\n"),
    "near misses": ("text", "+1\n", "my a-1 ACKs "),
    "ballots": ("text", "", "[ ] +1 yes\n[x] -1 no\n"),
    "spaces after a marker": ("text", "+1", " "),
    "results": ("text", "+1\n", "vote following "),
    "distinct markers": ("text", "", "and so, {n}, I am leaning towards a +1 (binding) to it when all, "),
    "dense markers": ("text", "", "+1\n"),
    "trailers": ("text", "", "With that fixed,\nAcked-by: Ann Lee{n} <ann@example.org>\n"),
    "diff": ("text", "+1\n@@ -1 +1,999999999 @@\n", "+\n"),
    "hunks": ("markdown", "+1\n", "@@ -1 +1 @@\n-a\n+b\n"),
    "fences": ("text", "+1\n", "```a\n"),
    "rules of a patch": ("text", "+1\n> ", "a | \n---\n> "),
    "bars in a link": ("text", "https://example.org/?a=", "|"),
    "pages of a DOI": ("text", "", "doi:10.1000/a" + "/full" * 20 + " "),
    "BBCode quotes": ("text", LINK, "[quote=a][/quote][quote="),
    "attributions": ("text", LINK, "\nOn @@@@@@@@@@@@@@@@ >\n\nwrote:\n"),
    "mail headers": ("text", LINK, "\nFrom: a"),
    "rules": ("text", LINK + "\n", "-"),
    "blank lines": ("text", LINK + "a > b", "\n "),
}

SENTENCES = [
    "I went back through the {n} reports, and the follow-up doesn't support that reading.",
    "Costs rose by {d}% between 2019-{d} and last spring (mostly staff time).",
    "Could someone from the storage team look at patch {d}/{n} before Friday?",
    "The trade-off seems fair: fewer retries, less memory, and a smaller stack.",
    "We don't all agree on the roll-back plan, so let's track it in #{n}.",
    "Version 3.{d}.1 fixed the package; the feedback since then has been good.",
    "That's a well-known problem — the council raised it {d} times last year.",
    "Setting `max_retries` to {d} made it *much* worse on my machine.",
    "My main worry is long-term support & maintenance, e.g. who answers at 3 a.m.?",
    "Thanks for writing this up!\n\nTwo things stand out to me.",
    "About {n} people use the north entrance each day, and few of them drive.",
    "It would help to see the numbers for read-only and write-heavy loads side by side.",
]
OPENINGS = ["+1, ", "LGTM. ", "-1 (binding)\n\n", "Concept ACK. ", "I agree. "]
CITING = [
    "See https://github.com/acme/widgets/pull/{n}#issuecomment-{n}.",
    "The figures are at https://www.example.org/reports/{n}/housing-costs/?utm_source=mail&page={d}",
    "As [the audit](https://docs.example.com/audits/{n}.html) shows, it's fine.",
    "(Background: https://en.wikipedia.org/wiki/Route_{n}_(road))",
    "Compare https://arxiv.org/abs/2309.{n}v2 and https://news.example.net/item?id={n}.",
    "It follows [this paper](https://doi.org/10.1000/tide.{n}).",
]


def realistic_events():
    """Comments of 300 bytes in Markdown, with no stance given. A quarter have links, a tenth a marker."""
    chance = random.Random(1)

    def fill(template):
        return template.format(n=chance.randrange(10_000, 100_000), d=chance.randrange(2, 30))

    for number in range(COMMENTS):
        opening = chance.choice(OPENINGS) if chance.random() < 0.1 else ""
        sentences = chance.sample(SENTENCES, 7)
        if number % 4 == 0:
            sentences.insert(chance.randrange(3), chance.choice(CITING))
        prose = opening + " ".join(map(fill, sentences))
        event = {
            "type": "comment.posted",
            "thread_id": f"t{number % 50}",
            "comment_id": f"c{number}",
            "author_id": f"a{number % 700}",
            "created_at": "2026-03-01T10:00:00Z",
            "body": prose.encode()[:300].decode(errors="ignore"),
        }
        yield json.dumps(event, ensure_ascii=False).encode()


def best_times(jobs, runs):
    best = [float("inf")] * len(jobs)
    for _ in range(runs):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return best


def growth(body_format, start, part):
    """The worst growth in cost a byte, times ten, up to an event's size; and the seconds for TIMED_BYTES."""

    def job(size, times=1):
        count = (size - len(start)) // len(part.encode())
        body = start + "".join(part.replace("{n}", f"{n % 1000:03}") for n in range(count))
        fields = {"body": body, "format": body_format, "author_id": "ann@example.org", "parent_id": "c"}

        def read():
            for _ in range(times):
                read_comment(fields, True)

        return read

    jobs = [job(TIMED_BYTES // shrink, times=shrink) for shrink in (100, 10, 1)]
    small, medium, large = best_times(jobs, runs=3)
    [largest] = best_times([job(limits.EVENT_BYTES)], runs=2)
    largest *= TIMED_BYTES / limits.EVENT_BYTES
    return 10 * max(medium / small, large / medium, largest / large), large


def cost():
    """The seconds for each event of validation and of reading."""
    events = list(realistic_events())
    comments = [decode_comment(event) for event in events]
    assert sum(bool(read_comment(vars(comment), True)[1]) for comment in comments) == COMMENTS // 4

    def validate():
        validate_json = CommentPosted.__pydantic_validator__.validate_json
        for event in events:
            validate_json(event)

    def read():
        cite_recent.cache_clear()  # or each run would profit from the last
        for comment in comments:
            read_comment(vars(comment), True)

    return [seconds / COMMENTS for seconds in best_times([validate, read], runs=25)]


def main():
    print(f"Cost of ten times the size (at most {MAX_GROWTH}), and time for 256 KiB ({MAX_SECONDS} s)")
    missed = False
    for name, shape in AWKWARD.items():
        ratio, seconds = growth(*shape)
        missed |= ratio > MAX_GROWTH or seconds > MAX_SECONDS
        print(f"  {name:22}{ratio:6.1f}{seconds * 1e3:8.1f} ms")
    validation, reading = cost()
    print(f"Validation {validation * 1e6:.2f} µs, reading {reading * 1e6:.2f} µs a comment")
    print(f"Reading costs {reading / validation:.2f} times validation (at most {MAX_COST})")
    return int(missed or reading / validation > MAX_COST)


if __name__ == "__main__":
    sys.exit(main())
