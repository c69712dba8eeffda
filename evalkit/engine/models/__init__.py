"""Hosted and local models, through their makers' SDKs."""
