# The image of every tool's containers. Harbor would otherwise install tmux for each trial, and its judge needs curl.
FROM debian:bookworm-slim
RUN command -v tmux || { apt-get update && apt-get install -y --no-install-recommends tmux curl; }
WORKDIR /workspace
