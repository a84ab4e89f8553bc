"""Outside formats, to and from ours."""
