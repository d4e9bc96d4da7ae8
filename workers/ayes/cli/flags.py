"""The flags that several commands share."""

from typing import Annotated

from cyclopts import Parameter, validators

from ayes.kafka.connection import Connection

Kafka = Annotated[Connection | None, Parameter(name="*")]
Timeout = Annotated[float, Parameter(help="Seconds to wait for Kafka.", validator=validators.Number(gt=0))]
Limit = Annotated[int, Parameter(help="The most rows to show.", validator=validators.Number(gt=0))]
Url = Annotated[str, Parameter(env_var="AYES_URL", show_env_var=False, help="Any worker's address.")]
ReadToken = Annotated[
    str | None,
    Parameter(
        name=["--read-token", "--token"],
        env_var="AYES_READ_TOKEN",
        show_env_var=False,
        help="The worker's read token, if it has one. Best given as AYES_READ_TOKEN.",
    ),
]

MavenMirror = Annotated[
    str | None,
    Parameter(
        env_var="AYES_MAVEN_MIRROR",
        show_env_var=False,
        metavar="URL",
        help="Where to download the local Kafka from, if not Maven Central.",
    ),
]

Replication = Annotated[
    int | None,
    Parameter(
        env_var="AYES_REPLICATION",
        show_env_var=False,
        validator=validators.Number(gte=1),
        help="Replicas of the command's own topic, if it is new. Default: as for a worker's topics.",
    ),
]
