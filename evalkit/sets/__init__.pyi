from .choosing import select as select
from .duplicates import near_duplicates as near_duplicates
