# tieout with Ray and bubblewrap: a cluster's head, one of its workers, or the viewer.
# Build it from the top of the checkout: docker build --file deploy/Dockerfile --tag tieout .
ARG BASE=python:3.12-slim
FROM $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates \
        libreoffice-calc-nogui libreoffice-writer-nogui nftables npm ripgrep slirp4netns socat tmux \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml requirements.lock README.md /src/
COPY adapters /src/adapters
COPY deploy/graders /src/deploy/graders
COPY deploy/relay /src/deploy/relay
COPY deploy/sandbox /src/deploy/sandbox
COPY domain /src/domain
COPY graders /src/graders
COPY orchestrator /src/orchestrator
COPY sandboxes /src/sandboxes
COPY suites /src/suites
COPY tieout /src/tieout

# Outside /usr, which every bubblewrap sandbox can read. The links are for login shells, which set their own PATH.
RUN python3 -m venv /opt/tieout \
    && /opt/tieout/bin/pip install --no-cache-dir --constraint /src/requirements.lock '/src[cluster]' \
    && ln -s /opt/tieout/bin/ray /opt/tieout/bin/tieout /usr/local/bin/

RUN useradd --create-home --uid 1000 tieout
USER 1000
WORKDIR /home/tieout
# Without that file, Ray asks the cloud's metadata address where it is running, even with statistics off.
RUN mkdir .cache && echo '{}' >ray_bootstrap_config.yaml

# An agent that fills memory is its sandbox's matter, so Ray is not to kill a worker for it.
ENV LANG=C.UTF-8 RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_memory_monitor_refresh_ms=0 RAY_worker_niceness=0
CMD ["tieout", "--help"]
