"""The command ayes doctor, which prints what is wrong with a deployment."""

import asyncio
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from cyclopts import Parameter

from ayes.admin.doctor import Finding, examine
from ayes.cli import render
from ayes.cli.flags import Timeout
from ayes.connectors.github.api import GitHubTarget
from ayes.connectors.notify.targets import read_targets
from ayes.connectors.policies import Policies
from ayes.core.threads.vote.rule import Rule, rule_in_words
from ayes.errors import SetupError
from ayes.settings import Settings

_STYLES = {"fault": "bold red", "warning": "yellow", "note": ""}


def doctor(
    *,
    thread: Annotated[str | None, Parameter(help="Only say which policy this thread would get.")] = None,
    title: Annotated[
        str | None, Parameter(help="Only say which policy this title or subject would get.")
    ] = None,
    json: Annotated[bool, Parameter(help="Print one JSON object.")] = False,
    timeout: Timeout = 120,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    settings, policies = settings or Settings(), Policies()
    findings = [*_policy_findings(policies, settings)]
    if thread or title:
        findings.append(_policy_of(policies, thread or "", title))
    else:
        findings += asyncio.run(examine(settings, timeout))
    faults = sum(finding.level == "fault" for finding in findings)
    if json:
        render.print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        console = render.output_console()
        for level, check, text in findings:
            console.print(render.plain(f"{level} ({check}): {text}", _STYLES[level]), soft_wrap=True)
        if not (faults or thread or title):
            console.print("No fault was found.")
    if faults:
        raise SetupError(f"Faults found: {faults}")


def _policy_findings(policies: Policies, settings: Settings) -> Iterator[Finding]:
    """Finds the policies that could not do their work. Raises SetupError if a target is wrong."""
    targets = [each for each in read_targets().values() if isinstance(each, GitHubTarget) and each.read_votes]
    for index, policy in enumerate(policies.votes):
        place = policies.place_of(index)
        if any(earlier.shadows(policy) for earlier in policies.votes[:index]):
            yield Finding(
                "warning", "votes", f"{place}: an earlier policy takes all its threads. Put it above that."
            )
        if policy.starts == "command" and not policy.chairs:
            yield Finding(
                "warning",
                "votes",
                f"{place}: it has no chairs, so only `ayes vote open` can start its votes.",
            )
        is_on_github = settings.github_secret or any("#" in pattern for pattern in policy.threads)
        needs_token = policy.teams or policy.chairs or policy.duration or policy.rule.early
        if is_on_github and needs_token and not targets:
            yield Finding(
                "warning",
                "votes",
                f"{place}: on GitHub, its commands, teams and deadlines wait for the notifier. "
                'Give that a target with kind = "github".',
            )


def _policy_of(policies: Policies, thread_id: str, title: str | None) -> Finding:
    """Says which policy a thread would get."""
    if not (policy := policies.find(thread_id, title)):
        by_title = title is None and any(each.title for each in policies.votes)
        advice = " Some go by the title, so give a --title too." if by_title else ""
        return Finding("note", "votes", f"No policy covers {thread_id or 'it'}.{advice}")
    parts = [
        f"Rule: {rule_in_words(Rule(**policy.rule.whole().model_dump()))}.",
        f"Voters: {', '.join(map(policies.person, policy.voters or ['no list']))}.",
        f"Chairs: {', '.join(map(policies.person, policy.chairs or ['none']))}.",
        "It starts when the thread is opened" if policy.starts == "opened" else "It starts on a command",
    ]
    length = f"runs for {policy.duration / timedelta(hours=1):g} h" if policy.duration else "has no deadline"
    place = policies.place_of(policies.votes.index(policy))
    return Finding(
        "note", "votes", f"{thread_id or 'It'} gets the policy at {place}. {' '.join(parts)}, and {length}."
    )
