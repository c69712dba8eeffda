from .evaluating import run as run
