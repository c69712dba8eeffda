"""Every interval, test and sample size: numbers in, numbers out."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)  # the stub also has names that only the kit uses
__all__ = [
    "chance_to_see",
    "holm",
    "items_needed",
    "kappa",
    "mcnemar",
    "mean_interval",
    "paired",
    "smallest_difference",
    "tango",
    "wilson",
]
