"""The Python API of tieout."""
