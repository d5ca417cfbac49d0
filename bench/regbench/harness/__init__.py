"""Suites, planning, tuning, workers and timing."""
