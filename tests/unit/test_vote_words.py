from datetime import UTC, datetime, timedelta

import pytest

from ayes.cli.votes import vote_state
from ayes.core.threads.vote.rule import Rule, rule_in_words
from ayes_schemas.vote_rules import RuleParts

NOW = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("seconds", "known", "words"),
    [
        (14.5 * 3600, {}, "closes in 14 h"),
        (72 * 3600, {}, "closes in 3 days"),
        (7100, {}, "closes in 118 min"),
        (0.2, {}, "closes in 1 s"),
        (-600, {}, "10 min past its deadline, and on hold or about to be decided"),
        (-1, {"hold": False}, "1 s past its deadline, and about to be decided"),
        (-60, {"hold": True}, "its deadline, 2026-02-28 23:59 UTC, is on hold"),
    ],
)
def test_an_open_vote_says_what_it_needs_and_until_when(seconds, known, words):
    vote = {
        "result": None,
        "passing": False,
        "unmet": [],
        "closes_at": (NOW + timedelta(seconds=seconds)).isoformat(),
    }
    event = {"vote": vote, "needs": ["1 more binding +1"], **known}
    assert vote_state(event, NOW).plain == f"needs 1 more binding +1; {words}"


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"preset": "lazy"}, "no binding -1 or block"),
        ({"preset": "lazy", "veto": "none", "early": True}, "always passes; decided as soon as it passes"),
        (
            {"preset": "review"},
            "at least 1 binding +1, no binding -1 or block; the proposer's voice does not bind",
        ),
        (
            {"quorum": 5, "min_support": 0, "share": "75%", "of": "voters"},
            "a quorum of 5, at least 75% of the voters in favour, no binding block",
        ),
    ],
)
def test_a_rule_is_told_in_full(parts, words):
    assert rule_in_words(Rule(**RuleParts(**parts).whole().model_dump())) == words
