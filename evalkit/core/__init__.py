"""Start here: `load_set`, `check`, `run_eval`, `compare` and `gate`, and `challenge`, which joins the last three."""
