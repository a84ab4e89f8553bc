"""Reads the results of other tools: tables, ATIF files, Harbor jobs and Inspect logs."""
