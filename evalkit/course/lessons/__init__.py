"""A function for each exercise, named after it, which raises NotYet if an attempt is wrong.

The quizzes, hints and solutions are in data/LANGUAGE/lessons. None is in a notebook, so that the answers are not on show.
"""
