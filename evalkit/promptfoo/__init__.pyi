from ._run_config import run as run
