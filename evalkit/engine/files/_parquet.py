"""Read the records of a Parquet file."""

import glob
import json
from pathlib import Path
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.sql import sql_identifier, sql_string
from ._file_bytes import require_small


def read_parquet(path: str | Path) -> list[dict[str, Any]]:
    """Read each row as JSON would hold it, so that dates and nested values mean what they do there."""
    import duckdb

    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise EvalkitError(f"Cannot read {path}: No such file.")
    name = sql_string(glob.escape(str(file)))
    table = f"read_parquet({name}, hive_partitioning=false) evalkit_row"
    try:
        with duckdb.connect() as database:
            value, size = _value_and_size("evalkit_row", database.sql(f"SELECT evalkit_row FROM {table}").types[0])
            stored = f"SELECT sum(total_uncompressed_size + num_values) FROM parquet_metadata({name})"
            for query in (stored, f"SELECT sum({size}) FROM {table}"):  # a text that repeats is stored only once
                require_small(path, database.sql(query).fetchall()[0][0] or 0)
            lines = database.sql(f"SELECT to_json({value}) FROM {table}").fetchall()
    except duckdb.Error as error:
        raise EvalkitError(f"Cannot read {path} as Parquet ({shorten(str(error).splitlines()[0])}).") from None
    return list(json.loads(f"[{','.join(line for (line,) in lines)}]"))


def _value_and_size(cell: str, kind: Any) -> tuple[str, str]:
    """Write the SQL for a cell as it was written (0.1, 1.50, text and not bytes), and for the bytes of text in it."""
    if kind.id == "struct":
        parts = {name: _value_and_size(f"{cell}[{sql_string(name)}]", inner) for name, inner in kind.children}
        fields = ", ".join(f"{sql_identifier(name)} := {value}" for name, (value, _) in parts.items())
        return f"if({cell} IS NULL, NULL, struct_pack({fields}))", " + ".join(size for _, size in parts.values())
    if kind.id in ("list", "map"):
        value, size = _value_and_size("entry", kind.children[-1][1])
        entries = cell if kind.id == "list" else f"map_values({cell})"
        values, sizes = (f"list_transform({entries}, lambda entry: {each})" for each in (value, size))
        return values if kind.id == "list" else f"map(map_keys({cell}), {values})", f"coalesce(list_sum({sizes}), 0)"
    if kind.id == "blob":
        return f"coalesce(try(decode({cell})), base64({cell}))", f"coalesce(octet_length({cell}), 0)"
    value = {"float": f"{cell}::VARCHAR::DOUBLE", "decimal": f"{cell}::VARCHAR"}.get(kind.id, cell)
    return value, f"coalesce(strlen({cell}), 0)" if kind.id == "varchar" else "0"
