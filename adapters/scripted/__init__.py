"""A scripted model that speaks all three protocols, for the demo and the tests."""
