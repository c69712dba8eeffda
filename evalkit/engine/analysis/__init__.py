"""Frames in, frames and decisions out. Nothing here calls a model."""
