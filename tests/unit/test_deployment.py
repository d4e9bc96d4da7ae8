"""The compose file and the Kubernetes manifests, as far as they can be checked with no engine."""

import json
import os
import shutil
import subprocess

import kubernetes_validate
import pytest
import yaml
from cyclopts import App

from ayes.cli.notify import notify
from ayes.errors import SetupError
from ayes.settings import Settings
from ayes.web.access import check_settings
from ayes.web.routes import PUBLIC
from ayes.worker import EXIT_DEADLINE_SECONDS
from tests.support.deployment import DEPLOY, ROOT, dockerfile, image_variables, load, output_of, program

SERVICES = load(ROOT / "docker-compose.yml")["services"]
WORKERS = {name: service for name, service in SERVICES.items() if name.startswith("worker")}
KUSTOMIZATION = load(DEPLOY / "kubernetes/kustomization.yaml")
MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for name in KUSTOMIZATION["resources"]
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
}
SET = MANIFESTS["StatefulSet", "ayes"]["spec"]
POD = SET["template"]["spec"]
[CONTAINER] = POD["containers"]
NOTIFIER = load(DEPLOY / "kubernetes/notifier.yaml")


@pytest.fixture
def settings_in_image(monkeypatch):
    """The settings of a worker that is given these variables. Raises if it would not start."""

    def read(variables):
        variables = image_variables() | variables
        assert set(variables) <= {f"AYES_{name.upper()}" for name in Settings.model_fields}
        monkeypatch.setattr(os, "environ", variables)
        check_settings(settings := Settings())
        return settings

    return read


def test_the_image_is_not_root_and_not_open_by_default(settings_in_image):
    assert dict(dockerfile())["USER"] == "{runAsUser}:{runAsGroup}".format_map(POD["securityContext"])
    assert POD["securityContext"]["runAsUser"] > 0
    with pytest.raises(SetupError, match="AYES_READ_TOKEN"):
        settings_in_image({})


@pytest.mark.system
def test_compose_accepts_the_file_and_publishes_on_loopback_alone():
    plugin = ["docker", "compose"]
    has_plugin = (
        shutil.which("docker") and not subprocess.run([*plugin, "version"], capture_output=True).returncode
    )
    compose = plugin if has_plugin else [program("docker-compose")]

    services = json.loads(output_of(*compose, "--profile", "notify", "config", "--format", "json", cwd=ROOT))[
        "services"
    ]

    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports) == 5
    mounts = [mount for service in services.values() for mount in service.get("volumes", ())]
    assert all((ROOT / mount["source"]).is_dir() for mount in mounts if mount["type"] == "bind")


def test_the_services_of_compose_find_each_other(settings_in_image):
    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    scrape, _ = load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"]
    addresses = []
    for name, service in WORKERS.items():
        settings = settings_in_image(service["environment"])
        addresses.append(f"{name}:{settings.port}")
        assert settings.url == f"http://{addresses[-1]}"
        assert f"INSIDE://{settings.broker}" in listeners
        assert service["volumes"] == [f"{name}:{settings.data_dir}"]
    assert len(addresses) == 2
    assert scrape["static_configs"] == [{"targets": addresses}]


@pytest.mark.parametrize("name", MANIFESTS, ids="/".join)
def test_a_manifest_fits_the_schema_of_kubernetes(name):
    kubernetes_validate.validate(MANIFESTS[name], kubernetes_validate.latest_version(), strict=True)


def test_a_pod_starts_and_is_reached_at_the_url_that_it_advertises(settings_in_image):
    generated, _ = KUSTOMIZATION["configMapGenerator"]
    own = {entry["name"]: entry.get("value") for entry in CONTAINER["env"]}
    variables = dict(literal.split("=") for literal in generated["literals"]) | {
        "AYES_READ_TOKEN": "r",
        "AYES_PUBLISH_TOKEN": "p",
        "AYES_ADVERTISED_URL": own["AYES_ADVERTISED_URL"].replace("$(POD_NAME)", "ayes-0"),
    }

    settings = settings_in_image(variables)

    headless = MANIFESTS["Service", SET["serviceName"]]["spec"]
    assert (headless["clusterIP"], headless["publishNotReadyAddresses"]) == ("None", True)
    assert settings.url == f"http://ayes-0.{SET['serviceName']}:{settings.port}"
    assert CONTAINER["ports"] == [{"name": "http", "containerPort": settings.port}]
    [claim] = SET["volumeClaimTemplates"]
    assert {"name": claim["metadata"]["name"], "mountPath": str(settings.data_dir)} in CONTAINER[
        "volumeMounts"
    ]
    assert POD["enableServiceLinks"] is False
    assert POD["terminationGracePeriodSeconds"] > EXIT_DEADLINE_SECONDS


def test_the_notifier_is_given_a_worker_and_a_port_for_its_metrics(monkeypatch):
    def arguments(command, variables):
        monkeypatch.setattr(os, "environ", image_variables() | variables)
        run, bound, _ = App(default_command=notify).parse_args(command[1:])
        assert run.__name__ == command[0]
        return [bound.arguments[name] for name in ("url", "host", "metrics_port")]

    service = SERVICES["notifier"]
    url, host, port = arguments(service["command"], service["environment"])
    assert (url, host) == (WORKERS["worker-1"]["environment"]["AYES_ADVERTISED_URL"], "0.0.0.0")
    assert port == int(image_variables()["AYES_PORT"])
    _, scrape = load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"]
    assert scrape["static_configs"] == [{"targets": [f"notifier:{port}"]}]

    kubernetes_validate.validate(NOTIFIER, kubernetes_validate.latest_version(), strict=True)
    pod = NOTIFIER["spec"]["template"]
    [container] = pod["spec"]["containers"]
    url, _, port = arguments(container["args"], {each["name"]: each["value"] for each in container["env"]})
    workers = MANIFESTS["Service", "ayes"]["spec"]
    assert (url, port) == (
        f"http://ayes:{workers['ports'][0]['port']}",
        container["ports"][0]["containerPort"],
    )
    assert NOTIFIER["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"] != workers["selector"]


def test_a_recovering_worker_still_gets_webhooks():
    webhooks = MANIFESTS["Service", "ayes-webhooks"]["spec"]
    assert webhooks == MANIFESTS["Service", "ayes"]["spec"] | {"publishNotReadyAddresses": True}


@pytest.mark.parametrize("pod", [POD, NOTIFIER["spec"]["template"]["spec"]])
def test_the_workers_and_the_notifier_have_the_same_file(pod):
    [container], generated = pod["containers"], KUSTOMIZATION["configMapGenerator"][1]
    [volume] = [each["name"] for each in pod["volumes"] if generated["name"] in str(each)]
    [folder] = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == volume]
    assert {"name": "AYES_CONFIG", "value": f"{folder}/{generated['files'][0]}"} in container["env"]
    assert (DEPLOY / "kubernetes" / generated["files"][0]).is_file()


def test_every_selector_finds_the_pods_and_no_probe_needs_a_token():
    for manifest in MANIFESTS.values():
        selector = manifest["spec"]["selector"]
        assert selector.get("matchLabels", selector) == SET["template"]["metadata"]["labels"]
    for probe, route in {"startup": "healthz", "liveness": "healthz", "readiness": "readyz"}.items():
        assert CONTAINER[f"{probe}Probe"]["httpGet"] == {"path": PUBLIC[route].path, "port": "http"}
        assert PUBLIC[route].needs is None
