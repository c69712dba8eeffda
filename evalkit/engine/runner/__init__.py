"""From a source and an eval set to a run. Start reading at `_run_eval.py`."""
