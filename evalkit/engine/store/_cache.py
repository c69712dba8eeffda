"""Keep every finished model call, for a week and only while the model behind the name stays the same."""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING

from ...errors import EvalkitError
from ..data._reply import COUNTS, Reply, reply_fields
from ..utils import secrets
from ._sqlite import MAX_AGE_S, Store, query

if TYPE_CHECKING:
    import pandas as pd

FRESH_FOR_S = 600  # after this long with no live reply, the served version is checked before the cache is used
_REPEATS_AT_ONCE = 5


class Cache:
    """One run's view of the cache. A scope is an endpoint and a model name."""

    def __init__(self, store: Store) -> None:
        self._store, self._opened = store, time.time()
        self._live_versions: defaultdict[str, set[str]] = defaultdict(set)
        self.checked: set[str] = set()  # the scopes that were called only to see their version
        store.execute("DELETE FROM calls WHERE created < ?", self._opened - MAX_AGE_S)

    def get(self, key: str, scope: str) -> Reply | None:
        sql = "SELECT served_model, created, reply FROM calls WHERE key = ?"
        for served_model, created, fields in self._store.execute(sql, key):
            if created >= self._opened or not self.is_retired(scope, served_model):
                # A damaged entry is asked for again, and so is one whose secrets cannot be put back.
                with contextlib.suppress(EvalkitError, TypeError, ValueError):
                    age_s = max(0, time.time() - created)
                    return Reply(**json.loads(secrets.restore(fields)), served_model=served_model, cache_age_s=age_s)
        return None

    async def put(self, key: str, scope: str, model: str, reply: Reply) -> None:
        own_turn = {"_provider_turn": reply._provider_turn} if reply._provider_turn else {}
        fields = secrets.redact_known(json.dumps(reply_fields(reply) | own_turn))
        values = (key, scope, model, secrets.redact_known(reply.served_model), time.time(), fields)
        self._store.add("INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?)", *values)
        await self._store.committed()

    def forget(self, key_of: Callable[[int], str]) -> None:
        """Delete the earlier runs' replies to one request. `key_of` gives its key for each repeat."""
        for first in count(0, _REPEATS_AT_ONCE):  # several at a time, since a repeat that failed has left a gap
            keys = [key_of(first + n) for n in range(_REPEATS_AT_ONCE)]
            older = f"FROM calls WHERE created < ? AND key IN ({', '.join('?' * len(keys))})"
            if not self._store.execute(f"SELECT 1 {older}", self._opened, *keys):
                return
            self._store.add(f"DELETE {older}", self._opened, *keys)

    def saw_live(self, scope: str, served_model: str) -> None:
        if served_model:
            self._live_versions[scope].add(served_model)

    def is_fresh(self, scope: str) -> bool:
        """Tell whether a recent live reply has shown which version is served."""
        sql = """SELECT 1 FROM versions_checked WHERE time > ? AND scope = ?
                 UNION ALL SELECT 1 FROM calls WHERE created > ? AND scope = ? LIMIT 1"""
        since = time.time() - FRESH_FOR_S
        return bool(self._live_versions[scope] or self._store.execute(sql, since, scope, since, scope))

    def close(self) -> None:
        """Delete what came from versions that no live reply has named. Not sooner, as a rollout may serve two."""
        for scope, versions in self._live_versions.items():
            if versions:
                marks = ", ".join("?" for _ in versions)
                sql = f"DELETE FROM calls WHERE scope = ? AND created < ? AND served_model NOT IN ({marks})"
                self._store.execute(sql, scope, self._opened, *versions)
                if scope in self.checked:
                    self._store.execute("INSERT OR REPLACE INTO versions_checked VALUES (?, ?)", scope, self._opened)

    def is_retired(self, scope: str, served_model: str) -> bool:
        versions = self._live_versions[scope]
        return bool(versions) and served_model not in versions


def list_cache() -> "pd.DataFrame":
    """List the cached calls, newest first."""
    import pandas as pd

    sql = "SELECT model, served_model, created, reply FROM calls WHERE created >= ? ORDER BY created DESC"
    rows = [
        {"model": model, "served_model": served, "time": pd.Timestamp(created, unit="s", tz="UTC"), **json.loads(reply)}
        for model, served, created, reply in query(sql, time.time() - MAX_AGE_S)
    ]
    return pd.DataFrame(rows, columns=["model", "served_model", "time", "text", *COUNTS])


def clear_cache(model: str | None = None) -> int:
    """Forget the cached calls, or those of one model such as "openai:NAME", and say how many. The history stays."""
    label = getattr(model, "label", model) or ""
    return sum(count for (count,) in query("DELETE FROM calls WHERE ? IN ('', model)", label, then="SELECT changes()"))
