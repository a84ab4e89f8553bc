"""The outside world in our terms: harnesses, model providers and file formats."""
