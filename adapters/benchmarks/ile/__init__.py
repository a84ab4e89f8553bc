"""Investor's Last Exam."""
