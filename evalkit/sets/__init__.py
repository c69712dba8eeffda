"""Eval sets: their items, their files, and ways to grow them."""
