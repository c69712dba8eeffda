"""Record which English text a Japanese notebook follows: `uv run python tests/support/translations.py NAME_PREFIX...`.

Run it once the translation is up to date. The record is a digest of each English cell, and of the lesson's data files.
"""

import hashlib
import json
import sys

import nbformat

from evalkit.course.folder import DATA, ROOT

TRANSLATIONS = sorted(ROOT.glob("notebooks/ja/*.ipynb"))


def english_parts(translation):
    """Name each part of the English source by its digest. Outputs are left out, since nbval checks those."""
    source = ROOT / "notebooks" / translation.name
    cells = nbformat.read(source, 4).cells
    texts = {f"cell {at} of {source.name}: {cell.source[:60]!r}": cell.source for at, cell in enumerate(cells, 1)}
    quiz = DATA / f"en/lessons/{int(source.name[:2]) or 'common'}.json"
    for key, value in json.loads(quiz.read_text("utf-8")).items():
        texts[f"{key!r} in data/en/lessons/{quiz.name}"] = json.dumps(value)
    return {hashlib.sha256(text.encode()).hexdigest()[:8]: name for name, text in texts.items()}


def drift(translation):
    """List what has changed in the English source since the translation's record was made."""
    now, followed = english_parts(translation), nbformat.read(translation, 4).metadata.get("follows", "").split()
    changed = [name for digest, name in now.items() if digest not in followed]
    if len(now) < len(followed):
        changed.append(f"{len(followed) - len(now)} fewer cells")
    return changed or ([] if list(now) == followed else ["the order of the cells"])


def record(translation):
    notebook = nbformat.read(translation, 4)
    notebook.metadata["follows"] = " ".join(english_parts(translation))
    nbformat.write(notebook, translation)


if __name__ == "__main__":
    for path in TRANSLATIONS:
        if path.name.startswith(tuple(sys.argv[1:])):
            record(path)
