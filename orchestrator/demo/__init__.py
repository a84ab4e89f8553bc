"""A whole sweep with no key: small, invented finance tasks, and a scripted model that plays two analysts."""
