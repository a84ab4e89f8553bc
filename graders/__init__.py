"""Grading from the stored record: checks, the judge and scoring."""
