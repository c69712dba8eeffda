"""A function for each exercise, named after it, which says what is still wrong with an attempt, or returns "".

The quizzes and solutions are in data/en/lessons. Neither is in a notebook, so that the answers are not on show.
"""
