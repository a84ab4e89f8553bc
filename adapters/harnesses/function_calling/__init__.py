"""The `tools` harness: a plain function-calling loop."""
