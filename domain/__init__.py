"""Frozen records and small protocols that the other packages share. No I/O."""
