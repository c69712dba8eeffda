"""Two labellers, and two editors, on one file. Whatever they do, nothing typed is lost or lands on another item."""

import contextlib
import itertools
import re
import tempfile

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.runs import run_of

import evalkit as ek

SEATS = st.integers(0, 1)
ITEMS = [{"id": name, "question": f"About {name}?"} for name in "ab"]


class InAFolder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack, self.numbers = contextlib.ExitStack(), itertools.count()
        self.stack.enter_context(contextlib.chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))

    def word(self):
        return f"w{next(self.numbers)}x"

    def teardown(self):
        self.stack.close()


class Labellers(InAFolder):
    """`unsaved` is what was typed and is in no label yet, by reviewer and id, and `log` the labels that were not taken back."""

    run = None

    @initialize(same_person=st.booleans())
    def start(self, same_person):
        Labellers.run = run_of("ppp") if self.run is None else self.run
        self.names = ["aya", "aya" if same_person else "ben"]
        self.widgets = [ek.widgets.label(self.run, reviewer=name) for name in self.names]
        self.unsaved, self.log, self.undoable = {}, [], [[], []]

    def on_show(self, seat):
        found = re.search(r">(i\d)<", self.widgets[seat].view["card"])
        return found and (self.names[seat], found[1])

    def saved(self):
        return {entry["key"]: entry for entry in self.log}

    def boxes(self, key):
        entry = self.unsaved.get(key) or self.saved().get(key) or {"note": "", "tags": []}
        return {"note": entry["note"], "tags": ", ".join(entry["tags"])}

    def check_the_boxes(self, seat):
        widget, key = self.widgets[seat], self.on_show(seat)
        assert widget.values == self.boxes(key)

    @rule(seat=SEATS)
    def type(self, seat):
        if key := self.on_show(seat):
            self.widgets[seat].act("step", step=0)
            self.unsaved[key] = {"note": self.word(), "tags": [self.word()]}
            self.widgets[seat].act("type", place=self.widgets[seat].view["place"], **self.boxes(key))
            self.amend(key)

    def amend(self, key):
        if self.is_labelled(key):
            self.saved()[key].update(self.unsaved.pop(key, {}))

    def is_labelled(self, key):
        return key in self.saved() and self.saved()[key]["label"] != "skip"

    @rule(seat=SEATS, label=st.sampled_from(["pass", "fail", "skip"]), with_text=st.booleans())
    def mark(self, seat, label, with_text):
        widget, key = self.widgets[seat], self.on_show(seat)
        if not key:
            return
        if with_text:
            self.unsaved[key] = {"note": self.word(), "tags": [self.word()]}
        widget.act("mark", place=widget.view["place"], label=label, **(self.boxes(key) if with_text else {}))
        old = self.saved().get(key, {"label": "skip", "note": "", "tags": []})
        if widget.problem:
            assert "another widget" in widget.problem
            assert self.names[0] == self.names[1]
        elif label != "skip" or old["label"] == "skip":
            self.log.append({**old, **self.unsaved.pop(key, {}), "key": key, "label": label, "n": self.word()})
            self.undoable[seat].append(self.log[-1])
        else:
            self.amend(key)
        self.check_the_boxes(seat)

    @rule(seat=SEATS)
    def undo(self, seat):
        self.widgets[seat].act("undo")
        if self.undoable[seat]:
            self.log.remove(taken := self.undoable[seat].pop())
            if not self.is_labelled(taken["key"]):
                self.unsaved.setdefault(taken["key"], taken)
            assert self.on_show(seat) == taken["key"]
            self.check_the_boxes(seat)

    @rule(seat=SEATS, step=st.sampled_from([-1, 1]))
    def step(self, seat, step):
        self.widgets[seat].act("step", step=step)
        self.check_the_boxes(seat)

    @rule(seat=SEATS)
    def rename(self, seat):
        if tags := [tag for entry in self.saved().values() for tag in entry["tags"]]:
            self.widgets[seat].act("rename", old=tags[0], new=(new := self.word()))
            for entry in (*self.log, *self.unsaved.values()):
                entry["tags"] = [new if tag == tags[0] else tag for tag in entry["tags"]]
            assert tags[0] not in self.widgets[seat].view["tags"]
            self.check_the_boxes(seat)

    @rule(seat=SEATS)
    def run_the_cell_again(self, seat):
        self.widgets[seat], self.undoable[seat] = ek.widgets.label(self.run, reviewer=self.names[seat]), []
        self.check_the_boxes(seat)

    @invariant()
    def the_file_has_each_label_with_its_own_note_and_tags(self):
        words = {True: "pass", False: "fail", None: "skip"}
        rows = self.widgets[0].labels[["reviewer", "id", "label", "note", "tags"]].to_numpy().tolist()
        assert {(name, item): (words[label], note, tags) for name, item, label, note, tags in rows} == {
            key: (entry["label"], entry["note"], entry["tags"]) for key, entry in self.saved().items()
        }


class Editors(InAFolder):
    """`live` maps each word that nobody has knowingly taken out to its item's question and its field."""

    @initialize(from_items=st.booleans(), path=st.sampled_from(["set.csv", "set.jsonl"]))
    def start(self, from_items, path):
        ek.save_set(ITEMS[:1] if from_items else ITEMS, path)
        self.path, self.live, self.homes = path, {}, {}
        self.open = lambda: ek.widgets.edit_set(ITEMS, path=path) if from_items else ek.widgets.edit_set(path)
        self.editors = [self.open(), self.open()]

    def row(self, seat, number):
        """Pick a row of the page, which may be out of date, and give its key, its question and the texts in its form."""
        editor = self.editors[seat]
        row = editor.view["rows"][number % len(editor.view["rows"])]
        return (
            row["key"],
            row["question"],
            dict(editor.originals[row["key"]]) | editor.view["edits"][row["key"]]["typed"],
        )

    def act(self, seat, action, **arguments):
        self.editors[seat].act(action, **arguments)
        assert not self.editors[seat].problem

    def forget(self, texts):
        gone = " ".join(texts)
        self.live = {word: place for word, place in self.live.items() if word not in gone}

    @rule(seat=SEATS, number=st.integers(0, 5), field=st.sampled_from(["rubric", "expected"]))
    def type(self, seat, number, field):
        key, question, form = self.row(seat, number)
        if not self.editors[seat].view["edits"][key]["removed"]:
            self.live[word := self.word()] = self.homes[word] = question, field
            self.act(seat, "edit", key=key, field=field, text=f"{form[field]} {word}".strip())

    @rule(seat=SEATS)
    def add(self, seat):
        if len(self.editors[seat].view["rows"]) < 6:
            self.act(seat, "add", key=(key := self.word()))
            word = self.word()
            self.live[word] = self.homes[word] = word, "question"
            self.act(seat, "edit", key=key, field="question", text=word)

    @rule(seat=SEATS, number=st.integers(1, 5))
    def remove(self, seat, number):
        key, question, form = self.row(seat, number)
        if question != ITEMS[0]["question"]:
            self.forget(form.values())
            self.act(seat, "remove", key=key)

    @rule(seat=SEATS, number=st.integers(0, 5))
    def undo(self, seat, number):
        key, *_ = self.row(seat, number)
        edits = self.editors[seat].view["edits"][key]
        if edits["removed"] or (edits["typed"] and "question" not in edits["typed"]):
            saved = " ".join(text for _, text in self.editors[seat].originals[key])
            self.forget(word for text in edits["typed"].values() for word in text.split() if word not in saved)
            self.act(seat, "undo", key=key)

    @rule(seat=SEATS, as_copy=st.booleans())
    def save(self, seat, as_copy):
        editor, path = self.editors[seat], "copy.csv" if as_copy else self.path
        editor.act("set", path=path)
        self.read_the_notice(seat)
        editor.act("save")
        while editor.problem:
            assert "changed elsewhere" in editor.problem
            self.read_the_notice(seat)
            editor.act("save")
        self.check(ek.load_set(path))

    @rule(seat=SEATS)
    def run_the_cell_again(self, seat):
        self.editors[seat] = self.open()

    @invariant()
    def read_the_notices(self):
        for seat in (0, 1):
            self.read_the_notice(seat)

    def read_the_notice(self, seat):
        """Text that a notice quotes as about to be replaced is the reader's to copy or let go."""
        self.forget([self.editors[seat].view["warning"]])

    def check(self, items):
        found = {
            word: (item["question"], field)
            for item in items
            for field in ("question", "rubric", "expected")
            for word in re.findall(r"w\d+x", item.get(field, ""))
        }
        assert found.items() <= self.homes.items()
        assert self.live.items() <= found.items()
        assert len({item["question"] for item in items}) == len(items)

    def teardown(self):
        try:
            if hasattr(self, "editors"):
                self.run_the_cell_again(0)
                self.save(0, as_copy=False)
        finally:
            super().teardown()


TestLabellers, TestEditors = Labellers.TestCase, Editors.TestCase
TestLabellers.settings = settings(max_examples=20, stateful_step_count=25, phases=[Phase.generate])
TestEditors.settings = settings(max_examples=40, stateful_step_count=25, phases=[Phase.generate])
