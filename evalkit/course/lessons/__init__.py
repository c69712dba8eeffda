"""Each lesson's quiz and exercises, kept out of its notebook so that the answers are not on show."""
