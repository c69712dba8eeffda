"""Find the rating scale that a rubric asks for, so that it cannot disagree with the judge's `scale`."""

import functools
import itertools
import re
import unicodedata

from ..errors import EvalkitError, shorten

Scale = tuple[float, float]
_RATING = re.compile(r"\b(?:rate|ratings?|scor(?:e|es|ing)|scale|grade|likert|stars|points|out of)\b|評価|採点|点|段階")
_SENTENCE = re.compile(r"(?<=[.!?])\s+|[。\n]")
# A number is a rating unless a unit, or the noun that it counts, follows it.
_NO_UNIT = (
    r"(?=\s*(?:$|[,;:()\]!?、=]|\.(?!\d)|-?\s*(?:scale|points?|stars?|rating|score|likert|where|with|for|based|on|how|by|"
    r"in|according|using|and|if|when|to|the|whether|being|depending|inclusive|as)\b|[-–—]\s|点|で|の|段階|まで))"
)
_TOP = r"(?P<high>\d{1,3})(?:\.0)?"
_SCALES = (
    rf"(?<![\w.$/:-])(?P<low>-?[0-3])(?:\.0)?点?\s*(?:\([^()]*\)\s*)?(?:to|through|-|–|—|~|〜|から|\.\.)\s*{_TOP}{_NO_UNIT}",
    rf"between (?P<low>-?[0-3])(?:\.0)? and {_TOP}{_NO_UNIT}",
    rf"(?<!\d )out of {_TOP}{_NO_UNIT}",
    rf"{_TOP}(?:[- ](?:point|star)(?: likert| rating)? scale|段階で|段階評価|点満点)",
)
_PATTERNS = [re.compile(pattern, re.ASCII) for pattern in _SCALES]
_ANCHOR = re.compile(r"(?:^|[,;.(:]|\n)\s*(?:[-*] )?(?:score (?:of )?(\d{1,2})\s*[:=]|(\d{1,2})\s*=\s*[^\W\d])")


@functools.lru_cache(maxsize=256)
def require_scale(rubric: str, scale: Scale) -> None:
    """Refuse a rubric that asks for a rating on another scale than the judge's."""
    text = unicodedata.normalize("NFKC", rubric).lower()
    asked = []
    for sentence, pattern in itertools.product(filter(_RATING.search, _SENTENCE.split(text)), _PATTERNS):
        asked += [(found.groupdict().get("low"), int(found["high"])) for found in pattern.finditer(sentence)]
    anchors = {int(named or bare) for named, bare in _ANCHOR.findall(text)}  # "1 = rude, 5 = kind"
    if len(anchors) > 1 and not scale[0] <= min(anchors) < max(anchors) <= scale[1]:
        asked.append((str(min(anchors)), max(anchors)))
    for low, high in asked:
        if high != scale[1] or (low is not None and int(low) != scale[0]):
            raise EvalkitError(
                f"The rubric {shorten(rubric, 60)!r} asks for a rating up to {high}, and the judge scores from "
                f"{scale[0]:g} to {scale[1]:g}. Pass scale=({low or int(high <= 7)}, {high}), or reword it."
            )
