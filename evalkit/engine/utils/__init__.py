"""Plumbing that knows nothing of evals."""
