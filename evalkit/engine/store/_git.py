"""Ask git which version of the code a run is about to test."""

import hashlib
import subprocess
from pathlib import Path

from ...errors import join_limited

_TIMEOUT_S = 5
_COMMIT_CHARACTERS = 10


def git_state() -> tuple[str, str] | tuple[None, None]:
    """Return the commit of the working folder and its changes, which are None outside a git repository.

    The changes name the tracked files that differ from the commit. They end with a hash of the difference, which
    tells two edits of one file apart.
    """
    try:
        commit = _git("rev-parse", "--verify", "HEAD").decode()[:_COMMIT_CHARACTERS]
        output = _git("diff-index", "--numstat", "--patch", "--full-index", "-z", "HEAD", "--")
    except (OSError, subprocess.SubprocessError):  # no git, no repository, or no commit yet
        return None, None
    # Each changed file is "ADDED<tab>DELETED<tab>PATH<nul>". One more nul comes before the patch.
    listing, _, patch = output.partition(b"\0\0")
    if not patch:
        return commit, ""
    names = [Path(entry.split("\t", 2)[2]).name for entry in listing.decode(errors="replace").split("\0")]
    changes = f"{join_limited(names, 3)} ({hashlib.sha256(patch).hexdigest()[:6]})"
    return commit, changes


def _git(*arguments: str) -> bytes:
    command = ["git", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_TIMEOUT_S).stdout
