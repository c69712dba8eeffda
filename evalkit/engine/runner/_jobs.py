"""`Job`: one source on one suite, and the rows that it fills."""

from collections import Counter

import pandas as pd

from ...errors import EvalkitError
from ..data._item import inputs_of
from ..data._reply import Reply
from ..data._row import MOST_PASSES, Row
from ..frame._build_frame import build_frame, uneven_frame
from ..frame._columns import metadata_columns_among
from ..frame._row_cells import UNFINISHED, row_cells, set_up_cells, shared_cells
from ..store._git import git_state
from ..store._history import Recorder, UnfinishedRun, unfinished_run
from ..store._sqlite import Store
from ..text._templates import variables_of
from ._options import Options, require_room
from ._sources import SourceLike, as_source
from ._suite import Suite


class Job:
    """`rows` starts with a row for each item and repeat. `challenge` may add more."""

    def __init__(
        self, name: str | None, source: SourceLike, suite: Suite, options: Options, taken_name: str = ""
    ) -> None:
        if name is not None and (not isinstance(name, str) or not name):
            raise EvalkitError(f"A run's name must be text, not {name!r}.")
        self.suite, self.options = suite, options
        self.source = as_source(source, suite, int(options.repeats))
        self.is_recorded = self.source.recorded is not None
        self.calls_something = not self.is_recorded or suite.is_async
        self.is_kept = options.history and (name is not None or self.calls_something)
        self.recorder: Recorder | None = None

        self.set_up = self.source.set_up
        self.set_up.run = name or self.set_up.source.removeprefix("function:")
        if self.set_up.run == taken_name:  # or that name would next find this run in the history
            self.set_up.run += " (challenger)"
        self.set_up.checks = suite.planner.records()
        self.set_up.judge_model = ", ".join(dict.fromkeys(model.label for model in suite.judges)) or None
        if self.is_kept and not self.is_recorded:  # recorded answers came from some other version of the code
            self.set_up.git_commit, self.set_up.git_changes, code = git_state()
            if self.set_up.fingerprint:
                self.set_up.fingerprint += code
        self.prompt_fields = self._prompt_fields()

        self.repeats = self.passes = self.source.repeats  # `passes` counts the complete passes over the set
        require_room(len(suite.items) * self.repeats)
        repeats = range(self.repeats)
        self.rows = [Row(item, plan, n) for item, plan in zip(suite.items, suite.plans, strict=True) for n in repeats]
        self._first_size = len(self.rows)
        self._times_asked_again = Counter[int]()

        self._earlier = UnfinishedRun()
        if options.resume and self.source.is_function:
            if name is None:
                raise EvalkitError("resume=True needs name=, to find the run to go on with.")
            self._earlier = unfinished_run(self.set_up)
        self.why_not_resumed = self._earlier.passed_over

    def _prompt_fields(self) -> tuple[str, ...]:
        """List the variables in the templates of the Model that answers, or that gave a saved run's answers."""
        if self.set_up.settings is None:
            return ()
        names = variables_of(self.set_up.prompt or "") | variables_of(self.set_up.system or "")
        return tuple(sorted(names - {"question"}))

    def keep_in(self, store: Store) -> None:
        self.note_fields_read()
        notes = self.options.metadata or {}
        self.recorder = Recorder(store, self.suite.stored_items, self.repeats, self.set_up, notes, self._earlier.id)

    def note_fields_read(self) -> None:
        read = self.suite.planner.fields_read(self.suite.items)
        self.set_up.fields_read = metadata_columns_among(read, self.suite.items) or None
        if not self.options.executor:  # in another process, what a check reads cannot be seen
            self.set_up.fields_unread = ", ".join(self.suite.planner.fields_unread()) or None

    def earlier_reply(self, row: Row) -> Reply | None:
        """Find the row's answer in the run that this one resumes."""
        if not self._earlier.replies:
            return None
        return self._earlier.replies.get((inputs_of(self.suite.stored(row.item)), row.repeat))

    def rows_of(self, index: int) -> list[Row]:
        """Return the repeats of the item at this place in the set."""
        return self.rows[index * self.repeats : (index + 1) * self.repeats]

    def add_row(self, index: int, repeat: int | None = None) -> Row:
        """Make room for one more answer to an item. No rate counts it until its pass is complete."""
        if repeat is None:  # a single further answer, numbered after the last possible pass
            repeat = max(MOST_PASSES, self.repeats) + self._times_asked_again[index]
            self._times_asked_again[index] += 1
        self.rows.append(row := Row(self.suite.items[index], self.suite.plans[index], repeat, is_further=True))
        return row

    def complete_pass(self) -> None:
        """Let the last rows, which hold one answer to each item, count as a repeat."""
        self.passes += 1
        for row in self.rows[-len(self.suite.items) :]:
            row.is_further = False
            if self.recorder:
                self.recorder.add(row)

    @property
    def later_answers(self) -> int:
        return sum(row.was_run for row in self.rows[self._first_size :])

    @property
    def spent(self) -> float:
        return sum(row.calls.spent for row in self.rows if row.calls)

    def frame(self, why_unreached: str = UNFINISHED) -> pd.DataFrame:
        """Lay out the rows. A job that was stopped early has only the items that it was asked."""
        self.note_fields_read()
        items, constants = self.suite.stored_items, set_up_cells(self.set_up)
        if len(self.rows) == self._first_size and not self.set_up.stopped_by:
            cells = [shared_cells(row, why_unreached) for row in self.rows]
            return build_frame(items, self.repeats, cells, constants, [str(row.answer) for row in self.rows])
        first, later = self.rows[: self._first_size], self.rows[self._first_size :]
        rows = [row for row in first if row.grades or not self.set_up.stopped_by]
        rows += [row for row in later if row.was_run]
        index_of = self.suite.index_of
        placed = {(index_of[row.item["id"]], row.repeat): row_cells(row, why_unreached) for row in rows}
        return uneven_frame(items, placed, constants)
