"""tieout beside Harbor, Inspect AI and the bare floors. docs/performance.md has the method."""
