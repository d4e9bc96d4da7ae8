"""TLS and SASL, for the client and the worker, against a broker with listeners that demand them."""

import secrets
from types import SimpleNamespace

import pytest
import trustme
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from ayes.client import AyesError, Client, Connection, SetupError
from ayes.local.broker import LocalBroker
from tests.support.broker import free_port
from tests.support.clients import World, comment, repeat_the_plan, score_with, soon
from tests.support.cluster import Cluster

USER, PASSWORD = "ayes", secrets.token_hex(8)
PROTOCOLS = {"mutual": "SSL", "login": "SASL_PLAINTEXT", "both": "SASL_SSL"}


def write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    client, server = authority.issue_cert("client.test"), authority.issue_cert("127.0.0.1")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    pkcs8 = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(pkcs8 + server.cert_chain_pems[0].bytes())


def secure_properties(folder, addresses):
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **PROTOCOLS}
    properties = {
        "listeners": ",".join(f"{name.upper()}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": ",".join(f"{n.upper()}:{p}" for n, p in protocols.items()),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "server.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.pem"),
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    for listener in ("login", "both"):
        for mechanism, module in {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram}.items():
            properties[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
    return properties


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    write_certificates(folder)
    addresses = {name: f"127.0.0.1:{free_port()}" for name in PROTOCOLS}
    broker = LocalBroker(folder / "kafka", free_port(), secure_properties(folder, addresses))
    broker.start()
    try:
        admin = AdminClient({"bootstrap.servers": broker.address})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            admin.alter_user_scram_credentials([user])[USER].result(60)
        del admin
        yield SimpleNamespace(folder=folder, addresses=addresses)
    finally:
        broker.kill()


def settings_for(secure, listener, mechanism=None, password=PASSWORD, **files):
    settings = {"broker": secure.addresses[listener]} | {name: secure.folder / f for name, f in files.items()}
    if mechanism:
        settings |= {"sasl_mechanism": mechanism, "sasl_username": USER, "sasl_password": password}
    return settings


@pytest.mark.parametrize(
    ("listener", "options"),
    [
        ("mutual", {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}),
        ("both", {"mechanism": "PLAIN", "tls_ca": "ca.pem"}),
        ("both", {"mechanism": "SCRAM-SHA-512", "tls_ca": "ca.pem"}),
        ("login", {"mechanism": "SCRAM-SHA-256"}),
    ],
    ids=["client certificate", "PLAIN over TLS", "SCRAM-SHA-512 over TLS", "SCRAM-SHA-256"],
)
async def test_a_worker_and_every_role_get_through(secure, prefix, tmp_path, listener, options):
    settings = settings_for(secure, listener, **options)
    cluster, world = (
        Cluster(settings["broker"], prefix, tmp_path),
        World(Connection(prefix=prefix, **settings)),
    )
    try:
        worker = await cluster.start_worker(**settings, log_level="debug")
        await world.client.publish(comment("t", 1))
        assert (await score_with(world.client, "t", 1)).voices.support == 1
        world.spawn(world.client.serve("e", repeat_the_plan))
        verdict = await soon(world.client.open_gate("g", plan="A", executors=["e"], keys=["k"]))
        assert verdict.route == "pass"
        assert PASSWORD not in worker.log
    finally:
        await world.close()
        await cluster.close()


@pytest.mark.parametrize(
    ("listener", "options", "cause"),
    [
        ("login", {"mechanism": "SCRAM-SHA-256", "password": "mistyped"}, "Authentication failed"),
        ("both", {"mechanism": "PLAIN", "password": "mistyped", "tls_ca": "ca.pem"}, "Authentication failed"),
        ("both", {"mechanism": "PLAIN", "tls_ca": "other-ca.pem"}, "certificate verify failed"),
        ("both", {"mechanism": "PLAIN", "tls_ca": "absent.pem"}, "cannot load tls_ca"),
    ],
)
async def test_a_wrong_login_or_certificate_is_named_and_not_retried(secure, listener, options, cause):
    async with Client(Connection(**settings_for(secure, listener, **options)), timeout=3600) as client:
        for call in (client.publish(comment("t", 1)), client.open_gate("g")):
            with pytest.raises(SetupError, match=cause) as raised:
                await soon(call)
            assert "mistyped" not in str(raised.value)


@pytest.mark.parametrize(("listener", "options"), [("login", {}), ("mutual", {"tls_ca": "ca.pem"})])
async def test_a_listener_turns_away_a_client_with_no_credentials(secure, listener, options):
    async with Client(Connection(**settings_for(secure, listener, **options)), timeout=2) as client:
        with pytest.raises(AyesError, match=r"TLS and SASL|refused the client"):
            await client.publish(comment("t", 1))
