"""Keep the cache, the history and saved runs."""
