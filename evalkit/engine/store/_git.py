"""Ask git which version of the code a run is about to test."""

import hashlib
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from ...errors import join_limited

_TIMEOUT_S = 5
_COMMIT_CHARACTERS = 10
# From a notebook's heading in a patch up to the next file's heading.
_NOTEBOOK_PATCH = re.compile(rb'^diff --git .*\.ipynb"?\n(?:(?!diff --git ).*\n)*', re.MULTILINE)


class GitState(NamedTuple):
    """Outside a git repository, `commit` and `changes` are None."""

    commit: str | None = None
    changes: str | None = None  # the tracked files that differ from the commit, and a hash that tells two edits apart
    code: str = ""  # the commit and a hash of the changes, but for those to notebooks, which change as they run


def git_state() -> GitState:
    try:
        commit = _git("rev-parse", "--verify", "HEAD").decode()[:_COMMIT_CHARACTERS]
        output = _git("diff-index", "--numstat", "--patch", "--full-index", "-z", "HEAD", "--")
    except (OSError, subprocess.SubprocessError):  # no git, no repository, or no commit yet
        return GitState()
    # Each changed file is "ADDED<tab>DELETED<tab>PATH<nul>". One more nul comes before the patch.
    listing, _, patch = output.partition(b"\0\0")
    if not patch:
        return GitState(commit, "", commit)
    names = [Path(entry.split("\t", 2)[2]).name for entry in listing.decode(errors="replace").split("\0")]
    changes = f"{join_limited(names, 3)} ({_hash(patch)})"
    of_code = _NOTEBOOK_PATCH.sub(b"", patch)
    return GitState(commit, changes, commit + _hash(of_code) if of_code else commit)


def _hash(patch: bytes) -> str:
    return hashlib.sha256(patch).hexdigest()[:6]


def _git(*arguments: str) -> bytes:
    command = ["git", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_TIMEOUT_S).stdout
