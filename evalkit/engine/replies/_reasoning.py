"""Separate a model's answer from the reasoning that it wrote into the same text."""

import json
import re

from ...errors import EvalkitError

_NAME = r"(?:seed:)?(?:think|thinking|reasoning|thought|thoughts|scratchpad)"
_OPENING = rf"<{_NAME}(?: [^<>]{{0,80}})?>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis<\|message\|>"
_CLOSING = (
    rf"</{_NAME}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|"
    r"(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
_DETAILS = r'<details type="reasoning"[^<>]*+>'  # Open WebUI's. Its closing tag is ordinary HTML anywhere else.
_END_OF_DETAILS = re.compile("</details>")
_NOT_NAMED = r"(?! (?-i:tags?|tokens?|elements?)\b| ?タグ)"
_TAG = re.compile(rf"(?=[<\[◁])(?<!`)(?:(?P<opening>{_OPENING}|{_DETAILS})|{_CLOSING}){_NOT_NAMED}", re.IGNORECASE)
# A fence that the next one does not close is no code: it may be a loose end in reasoning that has no opening tag.
_FENCED = r"(?P<fence>`{3,}+|~{3,}+)(?>[\s\S]*?(?P=fence))(?!\w)"
_INLINE = r"`[^`\n]++`"
_TAG_OR_CODE = re.compile(rf"(?<![`~])(?P<code>{_FENCED}|{_INLINE})|{_TAG.pattern}", re.IGNORECASE)


def split_reasoning(text: str) -> tuple[str, str]:
    """Split a text into its answer and its reasoning. Tags in code, in JSON or before the word "tag" are ignored."""
    if not ("<" in text or "[" in text or "◁" in text) or not _TAG.search(text) or _is_json(text):
        return text, ""
    said: list[str] = []
    thoughts: list[str] = []
    opened, at, searched, wanted = None, 0, 0, _TAG_OR_CODE
    while tag := wanted.search(text, searched):
        searched = tag.end()
        if tag.lastgroup == ("opening" if opened else "code"):
            continue
        piece, at = text[at : tag.start()], tag.end()
        if tag.lastgroup == "opening":
            said.append(piece)
            opened, wanted = tag, _END_OF_DETAILS if tag[0].startswith("<details") else _TAG
        elif opened:
            thoughts.append(piece)
            opened, wanted = None, _TAG_OR_CODE
        else:  # some chat templates put the opening tag in the prompt
            thoughts += [*said, piece]
            said.clear()
    if opened:
        raise EvalkitError(f"The reply was cut off inside its {opened[0]} block. Raise the token limit.")
    if not at:
        return text, ""
    return join_paragraphs(*said, text[at:]), join_paragraphs(*thoughts)


def join_paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _is_json(text: str) -> bool:
    try:
        json.loads(text.strip().removeprefix("```json").removesuffix("```"))
    except (RecursionError, ValueError):
        return False
    return True
