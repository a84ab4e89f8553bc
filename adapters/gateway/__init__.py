"""The one way from an attempt or a judge to a model: it adds the key, retries, limits, prices and records."""
