"""Results as pages: the local viewer, the report in one file, and the charts that both show."""
