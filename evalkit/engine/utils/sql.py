"""Quote users' text for DuckDB's SQL."""


def sql_string(value: object) -> str:
    """Quote anything as an SQL string."""
    return "'" + str(value).replace("'", "''") + "'"


def sql_identifier(value: object) -> str:
    """Quote anything as an SQL name."""
    return '"' + str(value).replace('"', '""') + '"'
