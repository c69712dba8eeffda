"""How often a right answer still passes once it is denied, hedged, or given another unit or number.

Run `wordings.py [FILE] [--list]`. FILE holds the wordings, in the form that `tests/support/reworded.py` describes.
`--list` prints the answers that get the wrong verdict.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from graders import DATA
from timing import print_table

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.reworded import ROOT, RULES, reworded

if __name__ == "__main__":
    path = next((word for word in sys.argv[1:] if word != "--list"), ROOT / "tests/rules/wordings.json")
    verdicts, times, misgraded = defaultdict(list), defaultdict(list), {}
    for language, kind, case in reworded(path, DATA, tries=5):
        started = time.process_time()
        passed = case.passes()
        times[case.rule, language].append(time.process_time() - started)
        for group in (f"{language}, {kind}", *(() if kind == "right" else (f"wrong, `{case.rule}`", "wrong, in all"))):
            verdicts[group].append(passed)
        if passed != (kind == "right"):
            misgraded[f"{kind} | {case.rule} | {case.expected} | {case.answer!r}"] = None
    rows = ([group, f"{len(oks):,}", sum(oks), f"{sum(oks) / len(oks):.1%}"] for group, oks in sorted(verdicts.items()))
    print_table(["Answers", "Count", "Passed", "Rate"], rows)
    rows = ([f"`{rule}`", *(f"{median(times[rule, one] or [0]) * 1e6:.0f}" for one in ("en", "ja"))] for rule in RULES)
    print_table(["Rule", "English, median µs", "Japanese, median µs"], rows)
    if "--list" in sys.argv:
        print(*misgraded, sep="\n")
