from .choosing import sample as sample
from .choosing import select as select
from .duplicates import near_duplicates as near_duplicates
from .growing import add as add
from .growing import changes as changes
from .growing import coverage as coverage
from .growing import mask as mask
from .growing import tag as tag
