import shutil
import subprocess
import sys

import pytest
from support import ROOT

import evalkit as ek
from evalkit.engine.files._xlsx import write_workbook
from evalkit.engine.store._labels import LabelLog

FIXTURES = ROOT / "tests/fixtures"


def rows(path, *columns, **options):
    return ek.load_labels(path, **options)[list(columns)].to_numpy().tolist()


def test_undo_takes_back_only_its_own_writes():
    first, second, again = (LabelLog("labels.jsonl") for _ in range(3))
    first.add("a", "h", "pass", reviewer="one")
    second.add("a", "h", "fail", reviewer="two")
    again.add("a", "h", "skip", reviewer="one")
    assert rows("labels.jsonl", "reviewer", "label") == [["two", False], ["one", None]]
    assert again.undo()["label"] == "skip"
    assert again.undo() is None
    assert rows("labels.jsonl", "reviewer", "label") == [["one", True], ["two", False]]
    first.undo()
    assert rows("labels.jsonl", "reviewer", "label") == [["two", False]]


def test_two_processes_start_and_append_to_one_file():
    code = """if True:
        import sys
        from evalkit.engine.store._labels import LabelLog
        print(flush=True), input()
        log = LabelLog("labels.jsonl")
        for at in range(60):
            log.add(str(at), "h", "pass", reviewer=sys.argv[1], note="長" * 9000)
            if at % 3 == 0:
                log.undo()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", code, "one"], **pipes) as one,
        subprocess.Popen([sys.executable, "-c", code, "two"], **pipes) as two,
    ):
        for writer in (one, two):
            writer.stdout.readline()
        for writer in (one, two):
            writer.stdin.write(b"\n")
            writer.stdin.flush()
    wanted = [[str(at), name] for at in range(60) if at % 3 for name in ("one", "two")]
    assert sorted(rows("labels.jsonl", "id", "reviewer")) == sorted(wanted)


def test_a_version_1_file_is_kept_whole_and_marked_once_it_is_added_to(tmp_path):
    old = (FIXTURES / "format-1/labels.jsonl").read_bytes()
    shutil.copyfile(FIXTURES / "format-1/labels.jsonl", "labels.jsonl")
    log = LabelLog("labels.jsonl")
    assert log.undo() is None
    assert log.path.read_bytes() == old
    log.add("return-1", "77b84756e068", "fail", reviewer="one", tags=["curt"])
    assert log.path.read_bytes().startswith(old + b'{"evalkit_labels": 4}\n')
    assert rows(log.path, "id", "label", "note", "reviewer", "tags") == [
        ["q-ed62025d3450", False, "model-labelled", "", []],
        ["return-1", True, "model-labelled", "", []],
        ["return-1", False, "", "one", ["curt"]],
    ]


def test_a_version_2_file_opens_and_a_newer_one_is_refused(tmp_path):
    assert rows(FIXTURES / "format-2/labels.jsonl", "label", "reviewer", "tags", "sampled")[2:] == [
        [True, "model-a", [], "random"],
        [False, "model-b", ["tone", "曖昧"], "failures"],
    ]
    (tmp_path / "new.jsonl").write_text('{"evalkit_labels": 5}\n')
    with pytest.raises(ek.EvalkitError, match="newer evalkit"):
        ek.load_labels("new.jsonl")


def test_a_version_3_file_opens():
    assert rows(FIXTURES / "format-3/labels.jsonl", "id", "label", "reviewer", "tags")[-1] == [
        "order-1",
        False,
        "model-a",
        ["no look-up"],
    ]
    reply = ek.Reply("It has shipped.", tools=[{"name": "greet", "arguments": {}}], sources={"faq": "Orders"})
    run = ek.run_eval({"order-1": reply}, [{"id": "order-1", "question": "Where is it?", "must": "shipped"}])
    assert len(ek.calibrate(run, ek.load_labels(FIXTURES / "format-3/labels.jsonl"), check=None).table) == 1


def test_tags_are_renamed_and_merged_in_the_file_or_as_it_is_read():
    log = LabelLog("labels.jsonl")
    log.add("a", "h", "fail", reviewer="one", tags=["Rude", "curt"])
    log.add("b", "h", "fail", reviewer="two", tags=["rude", "slow"])
    assert rows(log.path, "tags", rename_tags={"rude": "curt", "slow": ""}) == [[["curt"]], [["curt"]]]
    log.rename_tag("rude", "tone")
    log.add("c", "h", "fail", reviewer="one", tags=["rude"])
    assert rows(log.path, "tags") == [[["tone", "curt"]], [["tone", "slow"]], [["rude"]]]
    with pytest.raises(ek.EvalkitError, match="No label has the tag 'tonne'. The tags are tone"):
        log.rename_tag("tonne", "x")


def test_a_blank_row_does_not_contradict_a_label(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label,tags\na,,slow\na,fail,rude\na,,\n")
    [[label, tags]] = rows("labels.csv", "label", "tags")
    assert (label, sorted(tags)) == (False, ["rude", "slow"])


def test_a_spreadsheet_keeps_reviewers_and_tags():
    sheet = [["ID", "Label", "Who", "Tags"], ["a", "fail", "one", "rude, slow"], ["a", "Pass", "two ", ""]]
    write_workbook("labels.xlsx", {"Sheet1": sheet})
    labels = ek.load_labels("labels.xlsx", columns={"Who": "reviewer"})
    assert labels[["label", "reviewer", "tags"]].to_numpy().tolist() == [
        [False, "one", ["rude", "slow"]],
        [True, "two", []],
    ]
    labels.to_csv("again.csv", index=False)
    assert ek.load_labels("again.csv").equals(labels)
    with pytest.raises(ek.EvalkitError, match="row 3.*two different labels.*'reviewer'"):
        ek.load_labels("labels.xlsx")
    with pytest.raises(TypeError, match="load_labels"):
        ek.load_labels("labels.xlsx", shet="Sheet1")


def test_only_the_labels_of_a_pasted_table_are_read(tmp_path):
    table = "```csv\nid,label\n a ,pass\n```\n"
    (tmp_path / "labels.csv").write_text(table)
    assert rows("labels.csv", "id", "label") == [["a", True]]
    (tmp_path / "labels.csv").write_text("Here they are:\n" + table)
    with pytest.raises(ek.EvalkitError, match="row 5: this is a code fence"):
        ek.load_labels("labels.csv")
