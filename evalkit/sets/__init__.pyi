from .choosing import select as select
