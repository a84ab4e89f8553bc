"""Harbor's own Terminus-2, unmodified, in a Python environment of its own."""
