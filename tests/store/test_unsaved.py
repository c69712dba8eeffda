"""What was typed and not saved: in the journal files of release 0.3, and in the store's rows."""

import shutil
from pathlib import Path

import pytest

import evalkit as ek
from evalkit.engine.data._as_check import digest

FIXTURES = Path(__file__).parent.parent / "fixtures"
ITEMS = [{"id": "a", "question": "Open?", "must": "9:00"}, {"id": "b", "question": "Parking?", "must": "free"}]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.evalkit").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("EVALKIT_HOME", raising=False)
    ek.save_set(ITEMS, "set.jsonl")


def journal(owner):
    Path(".evalkit/edits").mkdir(exist_ok=True)
    return Path(f".evalkit/edits/{digest(str(owner))}.json")


def assert_that_the_work_is_back():
    assert ek.widgets.edit_set("set.jsonl").items == [ITEMS[0] | {"must_not": ["多分", "maybe"]}]
    run = ek.run_eval({"a": "From 9:00.", "b": "No."}, ITEMS)
    assert ek.widgets.label(run, reviewer="model-a", n=1).values == {"note": "model-labelled", "tags": "曖昧, curt"}
    assert ek.widgets.label(run, reviewer="model-b", n=1).values == {"note": "", "tags": ""}


def test_journals_are_carried_over_and_deleted_and_the_work_moves_with_its_folder(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "format-3/unsaved_edits.json", journal(Path("set.jsonl").resolve()))
    shutil.copy(FIXTURES / "format-3/unsaved_notes.json", journal(f"notes {Path('labels.jsonl').resolve()}"))
    assert_that_the_work_is_back()
    assert not list(Path(".evalkit/edits").iterdir())
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "moved"))
    assert_that_the_work_is_back()


def test_a_damaged_journal_is_named_and_left():
    (path := journal(Path("set.jsonl").resolve())).write_text('{"a": ')
    with pytest.raises(ek.EvalkitError, match=path.name):
        ek.widgets.edit_set("set.jsonl")
    assert path.exists()


def test_a_store_of_format_4_holds_a_run_and_the_unsaved_work():
    shutil.copy(FIXTURES / "format-4/store.sqlite", ".evalkit")
    assert ek.load_run("v4").ok.tolist() == [True, False]
    assert_that_the_work_is_back()
