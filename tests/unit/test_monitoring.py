"""The alerts, the dashboard and their docs, against the metrics that exist."""

import re

import pytest
from prometheus_client import REGISTRY, generate_latest

import ayes.runtime.metrics  # noqa: F401  (registers them)
from tests.support.deployment import DEPLOY, ROOT, alerts, load, output_of, program, watched_metrics

OWN_METRICS = set(re.findall(r"^# TYPE (ayes_\w+)", generate_latest(REGISTRY).decode(), re.MULTILINE))


def test_every_watched_metric_exists():
    watched = {name.removesuffix("_bucket") for name in watched_metrics()}
    assert "ayes_lost_records_total" in watched
    assert {name for name in watched - OWN_METRICS if not name.startswith("process_")} == {"up"}


def test_the_docs_list_every_metric_and_name_no_other():
    operations, runbook = ((ROOT / f"docs/{page}.md").read_text() for page in ("metrics", "runbook"))
    assert set(re.findall(r"^\| `(ayes_\w+)`", operations, re.MULTILINE)) == OWN_METRICS
    assert set(re.findall(r"`(ayes_\w+)", operations + runbook)) == OWN_METRICS


def test_every_alert_links_to_its_own_entry_in_the_runbook():
    entries = re.findall(r"^## (Ayes\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    links = {alert["alert"]: alert["annotations"]["runbook_url"] for alert in alerts()}
    assert links == {entry: f"docs/runbook.md#{entry.lower()}" for entry in entries}


@pytest.mark.system
def test_promtool_fires_every_alert():
    cases = DEPLOY / "prometheus/alerts.test.yml"
    checks = [check for case in load(cases)["tests"] for check in case["promql_expr_test"]]
    expected = {sample["labels"] for check in checks for sample in check["exp_samples"]}
    assert expected == {f'{{alertname="{alert["alert"]}"}}' for alert in alerts()}

    output_of(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of(program("promtool"), "test", "rules", cases)
