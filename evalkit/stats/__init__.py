"""Every interval, test and sample size: numbers in, numbers out."""

from ._corrected_rate import corrected_rate as corrected_rate
from ._corrected_rate import rogan_gladen as rogan_gladen
from ._intervals import Interval as Interval
from ._intervals import effective_count as effective_count
from ._intervals import mean_interval as mean_interval
from ._intervals import ratio as ratio
from ._intervals import tango as tango
from ._intervals import wilson as wilson
from ._intervals import z_score as z_score
from ._kappa import kappa as kappa
from ._paired import Paired as Paired
from ._paired import as_flips as as_flips
from ._paired import holm as holm
from ._paired import mcnemar as mcnemar
from ._paired import paired as paired
from ._permutation import p_of_lower_group as p_of_lower_group
from ._permutation import p_of_lower_score as p_of_lower_score
from ._sample_size import MAX_ITEMS as MAX_ITEMS
from ._sample_size import chance_to_see as chance_to_see
from ._sample_size import items_needed as items_needed
from ._sample_size import smallest_difference as smallest_difference
from ._samples import Samples as Samples
from ._samples import evidence_of_lead as evidence_of_lead
from ._samples import failures_to_confirm as failures_to_confirm
