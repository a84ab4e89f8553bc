"""The database and the blobs. This module imports nothing, so that `blobs` can be used without SQL."""
