"""Runs sweeps, keeps their records, and reports on them."""
