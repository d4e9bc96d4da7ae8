# From the repository's root: docker build --file deploy/Dockerfile --tag ayes:0.2.0 .
# Only the first stage has a compiler. The two must share their Python and their release of Debian.
FROM python:3.14-trixie AS build

WORKDIR /usr/src/ayes
COPY pyproject.toml hatch_build.py README.md ./
COPY deploy/constraints.txt ./
COPY schemas/ayes_schemas schemas/ayes_schemas
COPY workers/ayes workers/ayes
RUN pip install --no-cache-dir --constraint constraints.txt --prefix installed '.[github]'

FROM python:3.14-slim-trixie

COPY --from=build /usr/src/ayes/installed /usr/local
# Without a compiler, pip would have installed the slower form and said nothing.
RUN ayes --version | grep compiled

# A new named volume takes its owner from this folder.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/ayes ayes
USER 10001:10001
WORKDIR /var/lib/ayes

# On this address the worker starts only with both tokens, or with AYES_ALLOW_ANONYMOUS=true.
ENV AYES_HOST=0.0.0.0 AYES_PORT=6066 AYES_DATA_DIR=/var/lib/ayes
EXPOSE 6066
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['AYES_PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["ayes"]
CMD ["worker"]
