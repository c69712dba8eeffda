"""`pytest --evalkit`, in a project of its own, against `evalkit run` in the same project."""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest_plugins = ["pytester"]

# Each item takes its script's letters in turn, and passes if it has none. Every call is logged.
BOT = """
import json, os, warnings
from pathlib import Path

def look_up():
    raise ConnectionError(f"503 for {os.environ['SHOP_API_KEY']}")

async def answer(item):
    key = str(item["id"])
    with open("calls.log", "a+") as log:
        log.seek(0)
        turn = log.read().splitlines().count(json.dumps(key))
        print(json.dumps(key), file=log)
    script = json.loads(Path("scripts.json").read_text()).get(key, "p")
    letter = script[turn % len(script)]
    if letter == "e":
        look_up()
    if letter == "w":
        warnings.warn("an old API")
    return {"f": "Coffee.", "c": "Tea, on card 4111 1111 1111 1111."}.get(letter, "Tea.")
"""
SETTINGS = '[tool.evalkit]\nset = "data/evals.jsonl"\ntask = "tea_bot:answer"\nbaseline = "baseline.jsonl"\n'
ENVIRONMENT = os.environ
KEY, GATE = "k3y-0f-the-sh0p-12345", "evalkit-gate"


class Project:
    def __init__(self, pytester, evalkit):
        self.pytester, self.evalkit = pytester, evalkit
        Path("tea_bot.py").write_text(BOT)
        Path(".env").write_text(f"SHOP_API_KEY={KEY}")
        pytester.mkdir("data")
        unit = "import os\ndef test_unit():\n    assert 'SHOP_API_KEY' not in os.environ"
        (pytester.mkdir("tests") / "test_unit.py").write_text(unit)

    def accept(self, ids=("days", "fee", "hours"), settings="", **scripts):
        Path("pyproject.toml").write_text(SETTINGS + settings)
        self.write_set(ids)
        self.script(**scripts)
        assert self.command("--accept") == 0
        self.script()

    def write_set(self, ids):
        items = ({"id": key, "question": "What do you sell?", "must": "tea"} for key in ids)
        Path("data/evals.jsonl").write_text("\n".join(map(json.dumps, items)))

    def script(self, **scripts):
        Path("scripts.json").write_text(json.dumps(scripts))

    @property
    def calls(self):
        return Counter(map(json.loads, Path("calls.log").read_text().splitlines()))

    def command(self, *arguments):
        Path("calls.log").write_text("")
        code, self.printed = self.evalkit("run", *arguments)
        del os.environ["SHOP_API_KEY"]
        return code

    def pytest(self, *arguments):
        """Return the exit code. `outcomes` then has each test that did not pass, and `ran` every test."""
        Path("calls.log").write_text("")
        result = self.pytester.runpytest("-p", "evalkit._pytest_plugin", "-p", "xdist", "--evalkit", *arguments)
        self.printed, self.outcomes, self.ran = f"{result.stdout}\n{result.stderr}", {}, []
        for report in result.reprec.getreports("pytest_runtest_logreport"):
            name = report.nodeid.partition("::")[2]
            if report.when == "setup":
                self.ran.append(name)
            if report.failed:
                self.outcomes[name] = "failed" if report.when == "call" else "error"
            elif report.skipped:
                self.outcomes[name] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        return result.ret

    def both(self, *arguments):
        """Return the exit code, which the command and pytest must share, as they must the calls."""
        code, calls = self.command(), self.calls
        assert (self.pytest(*arguments), self.calls) == (code, calls)
        return code


@pytest.fixture
def project(pytester, monkeypatch, evalkit):
    monkeypatch.setattr("os.environ", ENVIRONMENT)  # the command's own copy would not reach xdist's workers
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # so -p loads the plugin once, installed or not
    # pytester would forget the modules that a session imports, and pandas cannot be imported twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)
    yield Project(pytester, evalkit)
    for name in ("tea_bot", "test_unit"):
        sys.modules.pop(name, None)


def test_a_pass_beside_the_other_tests_ends_with_the_verdict(project):
    project.accept(settings='report = ["comment.md"]', hours="f")
    project.script(hours="f", days="w")
    assert project.pytest("-W", "error::UserWarning") == 0
    project.script(hours="f")
    Path("comment.md").unlink()
    assert project.both("tests", "-ra") == 0
    assert project.ran == ["test_unit", "days", "fee", "hours", GATE]
    assert project.outcomes == {"hours": "xfailed"}
    assert project.printed.split(" evalkit ===")[1].splitlines()[1].startswith("Passed: no regression")
    assert Path("comment.md").read_text("utf-8").startswith("### ✅")


def test_a_broken_item_fails_and_a_flaky_one_does_not(project):
    project.accept([f"i{k}" for k in range(30)])
    project.script(i1="fpppp")
    assert project.both() == 0
    assert project.outcomes == {"i1": "xfailed"}
    project.script(i1="fpppp", i2="f")
    assert project.both() == 1
    assert project.outcomes == {"i1": "xfailed", "i2": "failed"}
    story = 'Question: What do you sell?\nBefore (passed 5 of 5): Tea.\nAfter (failed): Coffee.\nReason: missing "tea"'
    assert story in project.printed

    assert project.pytest("--lf") == 1
    assert (project.ran, set(project.calls)) == (["i2", GATE], {"i2"})
    assert project.pytest("-x") == 1
    assert project.ran[-1] == "i2"
    assert "Blocked: the app got worse" in project.printed


def test_a_crash_is_an_error_with_its_traceback_and_no_secret(project):
    project.accept()
    project.script(fee="ep")
    assert project.both("--showlocals", "--full-trace", "--junitxml=out.xml") == 1
    assert project.outcomes == {"fee": "error"}
    assert 'tea_bot.py", line 6, in look_up' in project.printed
    assert "retries" in project.printed
    assert KEY not in project.printed + Path("out.xml").read_text()
    assert "_scheduler.py" not in project.printed
    assert "regressed" not in project.printed

    project.script(days="e", fee="e", hours="e")
    assert project.both() == 2
    project.script(fee="ep")
    Path("pyproject.toml").write_text(SETTINGS + "retries = 1")
    assert project.both() == 0


def test_a_fall_with_no_item_to_blame_fails_one_more_test(project):
    ids = [f"i{k}" for k in range(30)]
    project.accept(ids)
    project.script(**dict.fromkeys(ids[:12], "fp"))
    assert project.both() == 1
    assert project.outcomes == dict.fromkeys(ids[:12], "xfailed") | {GATE: "failed"}
    assert "The pass rate fell" in project.printed
    assert "After (failed): Coffee." in project.printed
    assert project.pytest("--lf") == 1
    assert (project.ran, set(project.calls)) == ([GATE], set(ids))


def test_the_projects_checks_and_limits_apply(project):
    project.accept(settings='check = ["no_personal_data"]')
    project.script(fee="c")
    project.write_set(["days", "fee"])
    assert project.both() == 1
    assert project.outcomes == {"fee": "failed", GATE: "failed"}
    assert "4111 1111 1111 1111" not in project.printed


def test_only_the_chosen_items_are_paid_for(project):
    project.accept()
    project.script(fee="f")
    for chosen, arguments in (("days", ["-k", "days"]), ("fee", ["-k", "fee"]), ("fee", ["data/evals.jsonl::fee"])):
        code, calls = project.command("--filter", f"id={chosen}"), project.calls
        assert (project.pytest(*arguments), project.calls) == (code, calls)
        assert (code, project.ran) == (chosen == "fee", [chosen, GATE])
    for code, *arguments in (
        (0, "-k", "unit"),
        (5, "-k", "nothing"),
        (0, "-k", "not days and not fee and not hours"),
        (0, "tests/test_unit.py::test_unit"),
        (0, "--setup-plan"),
    ):
        assert (project.pytest(*arguments), project.calls) == (code, {})
        assert "no verdict" in project.printed


def test_listing_or_a_broken_test_file_makes_no_call(project):
    project.accept(settings='report = ["comment.md"]')
    Path("calls.log").write_text("")
    assert (project.pytest("--collect-only", "-q"), project.calls) == (0, {})
    assert "data/evals.jsonl::days" in project.printed
    assert Path("comment.md").exists()
    Path("tests/test_broken.py").write_text("import nothing_at_all")
    assert (project.pytest(), project.calls) == (2, {})
    assert not Path("comment.md").exists()


def test_xdist_asks_no_more(project):
    project.accept([f"i{k}" for k in range(12)], 'report = ["comment.md"]', i0="f")
    project.script(i0="f", i3="f", i9="fpppp")
    assert project.both("-n", "2") == 1
    assert project.outcomes == {"i0": "xfailed", "i3": "failed", "i9": "xfailed"}
    assert "Blocked: the app got worse" in project.printed
    assert Path("comment.md").exists()
    assert project.pytest("-n", "2", "-k", "i1") == 0
    assert project.calls == {"i1": 1, "i10": 1, "i11": 1}


def test_odd_ids_can_be_named_and_run_again(project):
    ids = [7, "a::b", "x[1]", "two\nlines", "返品 1", "nul\0", "gate", "test_unit", "ann@example.com"]
    project.accept(ids, 'check = ["no_personal_data"]')
    project.script(**dict.fromkeys(map(str, ids), "c"))
    assert project.both() == 1
    names = list(project.outcomes)
    assert len(names) >= len(ids)
    assert names[:3] == ["7", r"a:\:b", "x[1]"]
    for arguments in (["--lf"], [f"data/evals.jsonl::{name}" for name in names]):
        assert project.pytest(*arguments) == 1
        assert set(project.calls) == set(map(str, ids))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("evals.jsonl", "gone.jsonl", "gone.jsonl"),
        ("baseline =", "basline =", "Did you mean baseline?"),
        ("set =", "name =", "set = "),
        (":answer", ":reply", "Cannot load tea_bot:reply"),
        ("baseline.jsonl", "none.jsonl", "--accept"),
    ],
)
def test_bad_input_exits_2_before_any_call(project, old, new, said):
    project.accept()
    Path("pyproject.toml").write_text(SETTINGS.replace(old, new))
    assert (project.both(), project.calls) == (2, {})
    assert said in project.printed
    assert "Traceback" not in project.printed


@pytest.mark.parametrize("seed", range(6))
def test_the_session_agrees_with_the_command_and_its_junit_report(project, seed):
    dice, ids = random.Random(seed), [f"i{k}" for k in range(8)]
    limit = dice.choice(["", "min-pass = 0.7", "allow-flips = true", "stop-early = true"])
    project.accept(ids, f'report = ["junit.xml"]\ncheck = ["no_personal_data"]\n{limit}', i0="fp")
    project.script(**{key: dice.choice(["f", "fp", "pf", "fe", "fc", "fffp"]) for key in dice.sample(ids, seed)})
    code = project.both()
    assert bool(code) == bool({"failed", "error"} & set(project.outcomes.values()))
    words = {"skipped": "xfailed", "failure": "failed", "error": "error"}
    cases = ElementTree.parse("junit.xml").iter("testcase")
    assert project.outcomes == {
        case.get("name").replace("gate", GATE): words[case[0].tag] for case in cases if len(case)
    }


def test_without_the_flag_nothing_is_loaded_or_called(project):
    project.accept()
    Path("calls.log").write_text("")
    Path("tests/test_unit.py").write_text(
        "import sys\ndef test_light():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('evalkit', 'pandas', 'numpy', 'typer'))}\n"
        "    assert loaded == {'evalkit', 'evalkit._pytest_plugin'}"
    )
    result = project.pytester.runpytest_subprocess("-p", "evalkit._pytest_plugin")
    result.assert_outcomes(passed=1)
    assert not project.calls
