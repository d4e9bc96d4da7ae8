"""Prints the list of jars for a version of Kafka: python -m ayes.local.broker.pin VERSION."""

import hashlib
import sys

import jgo

LOGGER = "org.slf4j:slf4j-simple:1.7.36"


def pins(version: str) -> list[str]:
    """Returns a line for each jar, with its SHA-256 sum, its size and its path in a Maven repository."""
    lines = []
    for artifact in jgo.resolve(f"org.apache.kafka:kafka_2.13:{version}+{LOGGER}"):
        if artifact.packaging == "jar":
            file = artifact.resolve()
            content = file.read_bytes()
            path = "/".join([*artifact.groupId.split("."), artifact.artifactId, artifact.version, file.name])
            lines.append(f"{hashlib.sha256(content).hexdigest()} {len(content):>9} {path}")
    return sorted(set(lines), key=lambda line: line.split()[-1])


if __name__ == "__main__":
    print(*pins(sys.argv[1]), sep="\n")
