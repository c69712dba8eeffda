"""The one reader of what a model, a function or a file gives. Each format has an adapter that is named after it.

Start in `_read.py`. A value that no adapter knows is never searched for an answer: it is a record.
"""
