"""Says whether a count passes under a rule, and puts into words what is missing."""

from functools import lru_cache
from typing import NamedTuple

from ayes.core.threads.layout import Count
from ayes_schemas.scores import Requirement
from ayes_schemas.vote_rules import Base, Veto, threshold_of

A_LIST_OF_VOTERS = "a list of voters"
_VETOES_IN_WORDS = {"block": "no binding block", "oppose": "no binding -1 or block"}


class Rule(NamedTuple):
    veto: Veto
    quorum: int
    min_support: int
    share: str | float
    of: Base
    proposer_counts: bool
    early: bool
    needs_voters: bool = False  # Nobody binds until the terms say who does.


def shortfalls(rule: Rule, count: Count) -> dict[Requirement, int]:
    """Gives each part of the rule that the binding voices do not meet, and by how much."""
    binding = count.binding
    vetoes = 0 if rule.veto == "none" else binding.block + (binding.oppose if rule.veto == "oppose" else 0)
    missing: dict[Requirement, int] = {}
    if vetoes:
        missing["veto"] = vetoes
    if binding.size() < rule.quorum:
        missing["quorum"] = rule.quorum - binding.size()
    if count.backers < rule.min_support:
        missing["min_support"] = rule.min_support - count.backers
    if not has_share(rule, count):
        missing["share"] = 1
    return missing


def has_share(rule: Rule, count: Count, more_opponents: int = 0) -> bool:
    """Says whether support has the rule's share, also if so many more voters of weight 1 opposed."""
    if rule.of == "voters":
        part, whole = count.listed_backers, count.voters or 0
    else:
        part = count.binding.weight_for
        whole = part + count.binding.weight_against + 1000 * more_opponents
    numerator, denominator, strict = _threshold(rule.share)
    if not whole:
        return not (numerator or strict)
    return part * denominator >= whole * numerator + strict


@lru_cache(maxsize=256)
def _threshold(share: str | float) -> tuple[int, int, bool]:
    fraction, strict = threshold_of(share)
    return fraction.numerator, fraction.denominator, strict


def shortfall_in_words(rule: Rule, count: Count, part: Requirement, n: int) -> str:
    if part == "veto":
        return f"{n} {'veto' if n == 1 else 'vetoes'} lifted"
    if part == "quorum":
        return f"{n} more binding {'voice' if n == 1 else 'voices'} for a quorum"
    if part == "min_support":
        return f"{n} more binding +1"
    return A_LIST_OF_VOTERS if rule.of == "voters" and count.voters is None else _share_in_words(rule)


def _share_in_words(rule: Rule) -> str:
    bound = "more than" if _threshold(rule.share)[2] else "at least"
    whole = "the voters" if rule.of == "voters" else "the binding votes cast"
    return f"{bound} {str(rule.share).lstrip('>= ')} of {whole} in favour"


def rule_in_words(rule: Rule) -> str:
    demands = [
        f"a quorum of {rule.quorum:,}" if rule.quorum else None,
        f"at least {rule.min_support:,} binding +1" if rule.min_support else None,
        None if has_share(rule, Count()) else _share_in_words(rule),  # Only a share of 0 needs no voices.
        _VETOES_IN_WORDS.get(rule.veto),
    ]
    clauses = [
        ", ".join(filter(None, demands)) or "always passes",
        None if rule.proposer_counts else "the proposer's voice does not bind",
        "decided as soon as it passes" if rule.early else None,
    ]
    return "; ".join(filter(None, clauses))
