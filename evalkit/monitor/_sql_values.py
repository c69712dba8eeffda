"""The SQL that reads a log's cells: times, numbers, yes or no, tools and feedback. An unreadable cell gives NULL."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from duckdb import DuckDBPyConnection

from ..engine.replies._failure_marks import NO_ERROR
from ..engine.utils.sql import sql_string
from ..engine.utils.validate import NO, NOTHING, YES

_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)"
_ISO = rf"\d{{4}}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?{_OFFSET}?)?"
_DAY_OR_MONTH_FIRST = r"^\d\d?[-/.]\d\d?[-/.]\d\d"
_DAY_FIRST = 'time_format="%d/%m/%Y %H:%M"'
_YEAR_LAST = r"'^\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4})'"
_RESPELLINGS = (
    (r"^(\d{4})[.年] ?(\d\d?)[.月] ?(\d\d?)日? ?", r"\1-\2-\3 "),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r" ?(?:UTC|GMT)([+-]\d[\d:]*)( \(.*\))?$", r"\1"),  # GMT-0800 (Pacific Standard Time), as JavaScript writes it
    (r"(:\d\d[+-])(\d(:\d\d)?)$", r"\10\2"),  # GMT-8
    (r" ?(UTC|GMT|Z)$", "+00:00"),
    (r" ?JST$", "+09:00"),  # most other short names stand for several zones, so they need `written_in`
    (rf"(:\d\d(?:\.\d+)?) {_OFFSET}$", r"\1\2"),
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", ""),
    (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
    (r",? +", " "),
)
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LOCAL = [date + clock for date in _DATES for clock in _CLOCKS]
_ZONED = [*(f"{spelling}%z" for spelling in _LOCAL if "%H" in spelling), "%Y%m%dT%H%M%S%z", "%d/%b/%Y:%H:%M:%S%z"]
_NO = (*NOTHING, *NO, "[]", "{}", "()")
_PASSED, _FAILED = ("pass", "passed", "ok", "success"), ("fail", "failed")
_DOWN = ("down", "thumbs_down", "thumbs down", "thumbs-down", "👎", "-1", "-1.0", "negative", "bad", "dislike")
_UP = ("up", "thumbs_up", "thumbs up", "thumbs-up", "👍", "1", "1.0", "+1", "positive", "good", "like", "neutral")
_SAME_VALUE = ({"0", "0.0", "false"}, {"1", "1.0", "true"})
IS_CLOCK_ALONE = r"regexp_matches(time::VARCHAR, '^\s*\d\d?:\d\d')"
IS_DATE_ALONE = r"NOT regexp_matches(time::VARCHAR, ':|\dT\d|\d{9}|^\d{5}\.\d*[1-9]')"
_DATE_ALONE = "regexp_replace(trim(date::VARCHAR), '[ T]0?0:00.*', '')"
DATE_AND_TIME = f"if({IS_CLOCK_ALONE}, {_DATE_ALONE} || ' ' || trim(time::VARCHAR), time::VARCHAR)"
_UNITS = {"cost": r"^\$ ?| ?(\$|USD)$", "latency_s": " ?s$", "latency_ms": " ?ms$"}


def how_to_pass(option: str) -> str:
    """Advise an option in the one way that every function of the monitor takes."""
    return f"Give the logs as monitor.Logs(logs, {option})."


def sql_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(sql_string, texts))}]"


def _among(cell: str, words: Iterable[str]) -> str:
    return f"lower(trim({cell}::VARCHAR)) IN ({', '.join(map(sql_string, words))})"


def _either(cell: str, yes: Sequence[str], no: Sequence[str]) -> str:
    tidied = f"rtrim({_narrow(cell)}, '.!。')"  # slower, so only for what is not known as typed
    tests = (f"WHEN {_among(word, yes)} THEN true WHEN {_among(word, no)} THEN false" for word in (cell, tidied))
    return f"CASE WHEN {cell} IS NULL THEN NULL {' '.join(tests)} END"


def _narrow(cell: str) -> str:
    """Turn full-width letters, digits and signs into ASCII."""
    wide = "".join(map(chr, range(ord("！"), ord("～") + 1)))
    return f"translate(trim({cell}::VARCHAR), '{wide}', {sql_string(unicodedata.normalize('NFKC', wide))})"


def filled(cell: str) -> str:
    return f"({cell} IS NOT NULL AND NOT {_among(cell, NOTHING)})"


def present(cell: str) -> str:
    """Test whether a cell that holds tools, as a flag, a count, a list or text, holds any."""
    nothing = _among(cell, (*_NO, *_PASSED))
    return f"CASE WHEN {cell} IS NULL OR {cell}::VARCHAR IN ('', '[]') THEN false ELSE NOT {nothing} END"


def failed(cell: str) -> str:
    """Test whether an error cell holds one. It may be a status, such as 200 or "completed"."""
    is_fine = f"regexp_full_match(lower(trim({cell}::VARCHAR)), {sql_string(NO_ERROR)})"
    return f"CASE WHEN {cell} IS NULL OR {cell}::VARCHAR = '' THEN false ELSE NOT {is_fine} END"


def flag(cell: str) -> str:
    return _either(cell, (*YES, *_PASSED), (*_NO, *_FAILED))


def number(cell: str) -> str:
    """Read an amount. Only a cell that is no plain number goes to `read_amount`, which is Python and so is slower."""
    bare = f"regexp_replace({_narrow(cell)}, {sql_string(_UNITS[cell])}, '', 'g')"
    direct = f"try_cast({cell} AS DOUBLE)"
    return f"""CASE WHEN {direct} BETWEEN 0 AND 1e15 THEN {direct} WHEN NOT {filled(cell)} THEN NULL
        WHEN try_cast({bare} AS DOUBLE) BETWEEN 0 AND 1e15 THEN try_cast({bare} AS DOUBLE) ELSE read_amount({bare}) END"""


def at_path(cell: str, steps: Sequence[str]) -> str:
    """Follow a dotted path into a cell that holds JSON. The last key may hold dots, as gen_ai.request.model does."""
    paths, walked = [], "$"
    for place, step in enumerate(steps):
        paths.append(f'{walked}."{".".join(steps[place:])}"')
        walked += f"[{step}]" if re.fullmatch(r"-?[0-9]+", step) else f'."{step}"'
    return f"list_any_value(try(json_extract_string({cell}::JSON, {sql_list([*paths, walked])})))"


def thumbs_down(cell: str, down: Sequence[object] | None) -> str:
    """Read a vote. 0 and false are a thumbs-down in some logs and no vote in others, so they need `down`."""
    if down is None:
        return _either(cell, _DOWN, _UP)
    words = {str(value).strip().lower().removesuffix(".0") for value in down}
    words |= {f"{word}.0" for word in words}
    return _among(cell, words.union(*(same for same in _SAME_VALUE if same & words)))


def _as_stated(written: str, time_format: str) -> str:
    """Read a time by its format, and its date with other clocks too, as spreadsheets drop seconds or a midnight."""
    if re.search("(?<!%)Z$", time_format):  # taken as a mere letter, this would make UTC a local time
        written, time_format = f"regexp_replace({written}, 'Z$', '+00')", f"{time_format[:-1]}%z"
    date = re.split("[ T]?%-?[HI]", time_format)[0]
    others = sql_list(date + clock for clock in _CLOCKS)
    return f"try_strptime({written}, {sql_string(time_format)})::TIMESTAMPTZ, try_strptime({written}, {others})::TIMESTAMPTZ"


def with_year_first(database: DuckDBPyConnection, rows: str) -> str:
    """Respell dates such as 01/02/2027, where a day past the 12th shows which of the two numbers is the day."""
    if not database.sql(
        f"FROM (SELECT time FROM {rows} LIMIT 200) WHERE regexp_matches(time, {_YEAR_LAST})"
    ).fetchall():
        return rows
    tests = (f"bool_or(try_cast(regexp_extract(time, {_YEAR_LAST}, {place}) AS INTEGER) > 12)" for place in (1, 2))
    ((day_is_first, day_is_second),) = database.sql(f"SELECT {', '.join(tests)} FROM {rows}").fetchall()
    if day_is_first == day_is_second:
        return rows
    order = r"\3-\2-\1" if day_is_first else r"\3-\1-\2"
    return f"(SELECT * REPLACE (regexp_replace(time, {_YEAR_LAST}, '{order}') AS time) FROM {rows})"


def _short_names(zone: str | None) -> list[tuple[str, str]]:
    """Respell the zone's own short names, such as PST and PDT, as their offsets."""
    seasons = [datetime(datetime.now().year, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)] if zone else []
    return [(f" {moment:%Z}$", f"{moment:%z}") for moment in seasons if f"{moment:%Z}".isalpha()]


def instant(kind: str, time_format: str | None, written_in: str | None) -> str:
    """Read the column `time`, by `time_format` first. One with no offset is in the connection's time zone."""
    if kind.startswith(("TIMESTAMP", "DATE")):
        return "time::TIMESTAMPTZ"
    written = "trim(time::VARCHAR)"
    tidy = f"upper({written})"
    for pattern, replacement in (*_short_names(written_in), *_RESPELLINGS):
        tidy = f"regexp_replace({tidy}, {sql_string(pattern)}, {sql_string(replacement)}, 'g')"
    count = "try_cast(time AS DOUBLE)"
    seconds = f"{count} / pow(1000, floor((log10({count}) - 8) / 3))"  # from thousandths, millionths or billionths too
    ambiguous = f"""error(file || ' has the time ' || {written} || ', and the logs do not show whether the day or the '
        || 'month comes first. {how_to_pass(_DAY_FIRST)} For the month first, swap %d and %m.')"""
    usual = f"""CASE
        WHEN time IS NULL THEN NULL
        WHEN {str(kind == "VARCHAR").lower()} AND regexp_full_match(time::VARCHAR, {sql_string(_ISO)})
            THEN try_cast(time::VARCHAR AS TIMESTAMPTZ)
        WHEN {count} BETWEEN 1e8 AND 1e19  -- since 1970, but 2027011310 is a date in digits, which needs its format
            THEN if(prefix({written}, '20') AND {seconds} > epoch(now()), NULL, to_timestamp({seconds}))
        WHEN {count} BETWEEN 36526 AND 73050  -- a spreadsheet's days since 1900
            THEN (TIMESTAMP '1899-12-30' + to_seconds(round({count} * 86400)))::TIMESTAMPTZ
        WHEN regexp_matches({written}, {sql_string(_DAY_OR_MONTH_FIRST)}) THEN {"NULL" if time_format else ambiguous}
        WHEN regexp_full_match(trim({tidy}), {sql_string(_ISO)}) THEN try_cast(trim({tidy}) AS TIMESTAMPTZ)
        ELSE coalesce(try_strptime(trim({tidy}), {_LOCAL})::TIMESTAMPTZ, try_strptime(trim({tidy}), {_ZONED}))
    END"""
    return f"coalesce({_as_stated(written, time_format)}, {usual})" if time_format else usual


def has_zone(kind: str) -> str:
    if kind != "VARCHAR":
        return "true"  # a typed column cannot mix the two
    zone = rf"(?i)\d{{4}}Z$|:\d\d(\.\d+)? ?({_OFFSET}|JST)\s*$|\d ?(UTC|GMT)|^\d{{9,}}(\.\d+)?$"
    return f"(suffix(time, 'Z') OR suffix(time, '+00:00') OR regexp_matches(time, {sql_string(zone)}))"
