"""A real Prometheus, with the rules that ship, scrapes a real worker."""

import re
import subprocess

import aiohttp
import pytest
import yaml
from aiokafka.admin import RecordsToDelete

from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.deployment import DEPLOY, dashboard_queries, load, output_of, program, watched_metrics

pytestmark = pytest.mark.system

COMMENT = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1}


@pytest.fixture
def start_prometheus(tmp_path):
    """Only the target and the pace differ from the configuration that ships."""
    path, address, processes = program("prometheus"), f"127.0.0.1:{free_port()}", []

    async def query(expression):
        try:
            async with aiohttp.request(
                "GET", f"http://{address}/api/v1/query", params={"query": expression}
            ) as response:
                return [] if response.status == 503 else (await response.json())["data"]["result"]
        except aiohttp.ClientConnectionError:
            assert processes[0].poll() is None, "Prometheus has stopped"
            return []

    def start(worker):
        config = load(DEPLOY / "prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}"]}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"
        processes.append(subprocess.Popen([path, *flags], cwd=tmp_path))
        return query

    yield start
    for process in processes:
        process.kill()
        process.wait()


async def test_a_loss_at_start_up_alerts_and_every_panel_has_data(cluster, start_prometheus):
    await cluster.send(*[COMMENT] * 4, partition=0)
    await cluster.send(COMMENT, b"{", topic="comments", partition=1)  # one of the two partitions is wrong
    await cluster.send(*[b"{}"] * 4, topic="echoes", partition=0)
    await (await cluster.admin()).delete_records({cluster.partitions("echoes")[0]: RecordsToDelete(3)})
    worker = cluster.worker(read_token="r", publish_token="p").spawn()
    await (await cluster.tail("scores")).until(lambda tail: tail.events)
    await (await cluster.tail("dead-letters")).until(lambda tail: tail.records)
    await until(lambda: worker.metric("ayes_dead_letters_total"))

    query = start_prometheus(worker)  # so late that it sees no counter rise

    await until(lambda: query('count(ALERTS{alertstate="firing"}) >= 3'))
    firing = [row["metric"] for row in await query('ALERTS{alertstate="firing"}')]
    assert {(alert["alertname"], alert.get("topic") or alert.get("reason")) for alert in firing} == {
        ("AyesRecordsLost", "echoes"),
        ("AyesPartitionStopped", None),
        ("AyesDeadLetters", "not_json"),
    }
    await until(lambda: query("count_over_time(ayes_ready[1m]) >= 3"))  # a rate takes two samples
    assert [name for name in watched_metrics() if not await query(name)] == []
    for panel in dashboard_queries():
        rows = await query(panel["expr"].replace("$__rate_interval", "1m"))
        legend = set(re.findall(r"\{\{(\w+)\}\}", panel.get("legendFormat", "")))
        legend.discard("process")  # A worker of one has no such label, and Grafana then shows nothing.
        assert rows and all(legend <= row["metric"].keys() for row in rows), panel
    output_of(program("promtool"), "check", "metrics", input=(await worker.get("/metrics"))[1])
