"""The item, the reply, the check and the run, which every other folder speaks of."""
