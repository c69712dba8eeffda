"""How text is read: its folded form, its markup, and the phrases and numbers in it."""
