"""A scripted model that speaks all four protocols, for the demo and the tests."""
