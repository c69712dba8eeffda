"""The one place that knows how a run is laid out as a DataFrame.

`_build_frame` writes the runner's rows as a frame, for users. `Run` reads any frame back as typed arrays, for the gate.
"""
