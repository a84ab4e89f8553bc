"""How well tracing tells honest figures from slips, on documents that other people wrote."""
