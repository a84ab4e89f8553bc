"""The research tools on the authors' own data service, for a user who has a key to it."""
