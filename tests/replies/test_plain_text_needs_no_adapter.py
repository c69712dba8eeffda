import subprocess
import sys

FIVE_VERBS = """
import sys, evalkit as ek
items = ek.load_set("set.csv")
ek.check("tea [1]", items[0])
before, after = ek.run_eval({"a": "tea", "b": "tea"}, items), ek.run_eval(lambda item: "tea", items)
ek.compare(before, after), ek.gate(before, after)
print(*sys.modules)
"""


def test_the_five_verbs_load_no_adapter_for_plain_text(tmp_path):
    (tmp_path / "set.csv").write_text("id,question,must\na,Which?,tea\nb,What?,tea\n")
    ran = subprocess.run([sys.executable, "-c", FIVE_VERBS], cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {name.rpartition(".")[2] for name in ran.stdout.split() if name.startswith("evalkit.engine.replies.")}
    assert "_reasoning" in loaded
    assert loaded <= {"_reasoning", "_streams", "_failure_marks"}
