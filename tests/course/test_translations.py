"""The Japanese course keeps up with the English one, and in both the text agrees with the cells."""

import json
import re
import shutil
import string

import nbformat
import pytest
from support import ROOT, translations
from support.cells import is_checked
from support.translations import TRANSLATIONS

import evalkit as ek
from evalkit import course
from evalkit.course.complaints import Complaints, PracticeJudge

LESSONS = sorted(ROOT.glob("notebooks/0*.ipynb"))
JAPANESE = re.compile("[ぁ-んァ-ン一-鿿]")


def test_each_lesson_has_a_translation_that_says_who_made_it():
    assert [path.name for path in TRANSLATIONS] == [path.name for path in LESSONS]
    for path in TRANSLATIONS:
        assert "モデル（AI）が翻訳" in nbformat.read(path, 4).cells[0].source


@pytest.mark.parametrize("path", TRANSLATIONS, ids=lambda path: path.stem)
def test_a_translation_follows_todays_english_text(path):
    changed = "\n".join(translations.drift(path))
    assert not changed, f"Translate these, then run tests/support/translations.py {path.name[:2]}:\n{changed}"


def test_drift_names_the_cell_that_changed(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setattr(translations, "ROOT", tmp_path)
    source, translation = tmp_path / "notebooks" / LESSONS[1].name, tmp_path / LESSONS[1].name
    shutil.copy(LESSONS[1], source)
    shutil.copy(TRANSLATIONS[1], translation)
    translations.record(translation)

    def drift_with(edit):
        notebook = nbformat.read(LESSONS[1], 4)
        edit(notebook.cells)
        nbformat.write(notebook, source)
        return translations.drift(translation)

    assert drift_with(lambda cells: cells[3].update(outputs=[])) == []
    assert drift_with(lambda cells: cells[2].update(source="New.")) == [f"cell 3 of {source.name}: 'New.'"]
    assert drift_with(lambda cells: cells.pop(2)) == ["1 fewer cells"]
    assert drift_with(list.reverse) == ["the order of the cells"]


def numbers_in(text):
    return [found.replace(",", "").replace("_", "") for found in re.findall(r"\d+(?:[,_]\d{3})*(?:\.\d+)?", text)]


# Numbers that no cell shows, since the text gives them as settings or examples, or works them out in a step.
GIVEN = {"02": "70 95", "04": "1800", "05": "0.05 32 64 72", "06": "18", "07": "20 264"}


@pytest.mark.parametrize("path", LESSONS[1:] + TRANSLATIONS[1:], ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_number_in_the_text_is_in_the_code_or_in_an_output_that_nbval_checks(path):
    """It may be rounded, or be a share as a percentage. Numbers up to 10 are too common to tell."""
    cells = nbformat.read(path, 4).cells
    shown = [cell.source for cell in cells if cell.cell_type == "code"]
    for cell in filter(is_checked, cells):
        shown += [output.get("text") or output["data"]["text/plain"] for output in cell.outputs]
    values = [scale * float(number) for number in numbers_in("\n".join(shown)) for scale in (1, 100)]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    body = re.split("## (?:Exercises|練習問題)", prose)[0]
    unchecked = set()
    for number in numbers_in(body):
        half_a_digit = 0.5001 * 10 ** -len(number.partition(".")[2])
        if ("." in number or int(number) > 10) and all(abs(float(number) - value) > half_a_digit for value in values):
            unchecked.add(number)
    assert unchecked <= set(GIVEN.get(path.name[:2], "").split())


@pytest.mark.parametrize("name", ["common", *"1234567"])
def test_both_languages_have_the_same_quizzes_hints_and_blanks(name):
    english, japanese = (
        json.loads((course.DATA / f"{side}/lessons/{name}.json").read_bytes()) for side in ("en", "ja")
    )

    def blanks(text):
        hints = text.get("hints", text)
        return {key: {part[1] for part in string.Formatter().parse(hint)} - {None} for key, hint in hints.items()}

    def quiz(text):
        return [(len(question["choices"]), question["right"]) for question in text.get("questions", ())]

    assert english.keys() == japanese.keys()
    assert blanks(english) == blanks(japanese)
    assert quiz(english) == quiz(japanese)
    assert all(map(JAPANESE.search, japanese.get("hints", japanese).values()))


@pytest.mark.parametrize("language", ["en", "ja"])
@pytest.mark.parametrize(
    "rubric", ["It gives a next step.", "Is it good?", "次の対応を示している。", "よい返信ですか？"]
)
def test_the_simulated_judge_gives_its_reason_in_the_rubrics_language(language, rubric):
    complaints = Complaints(language)
    run = ek.run_eval(complaints.answers, complaints.eval_set[:20], checks=[ek.judge(rubric, PracticeJudge())])
    assert {bool(JAPANESE.search(reason)) for reason in run.why_judge} == {bool(JAPANESE.search(rubric))}


def test_a_real_judge_is_asked_for_its_reason_in_the_rubrics_language(server):
    server.reply = lambda call: json.dumps({"reason": "丁寧です。", "score": 1}, ensure_ascii=False)
    graded = ek.check("Sorry.", {"question": "Where is it?"}, [ek.judge("丁寧な返信である。", server.model())])
    assert graded["why_judge"] == "丁寧です。"
    assert "in the language of the rubric" in server.calls[0].text


def test_an_unknown_language_is_refused_by_name():
    for make in (course.Shop, Complaints, lambda language: course.lesson(1, language)):
        with pytest.raises(ek.EvalkitError, match="'en', 'ja', not 'jp'"):
            make("jp")
