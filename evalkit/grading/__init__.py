"""The parts that turn one answer into one outcome."""
