"""Isolated places to run an agent: Docker containers and bubblewrap namespaces."""
