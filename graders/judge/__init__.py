"""The model that decides criteria which have no check."""
