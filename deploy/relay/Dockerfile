# For a Docker engine on another machine. It relays each sandbox's pipes and sockets, and supplies the programs that
# would otherwise be this machine's. No agent runs in it, so it is no part of an attempt.
FROM python:3.12-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends nftables socat tmux \
    && rm -rf /var/lib/apt/lists/*
