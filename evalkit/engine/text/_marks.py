"""Is it marked as the answer? Find the words by which a text says "here is my answer"."""

import re

# All read lower case, in which ¶ may stand for a line break.
_BEST = r"\b(?:correct|right|best|closest|final|likely|appropriate|accurate) (?:\w+ )?(?:option|choice|letter|one)s?"
_ANSWER = rf"(?:likely (?:\w+ )?answer|(?<!if the )answers?|{_BEST})"
_IS = r"(?:\"? ?[:=>\n-]|(?: to [\w ]{1,30}?| here)?(?: would| must| should| therefore| clearly){0,2} (?:is|are|be)\b)"
_I_CHOOSE = r"\b(?:i|we)(?:'d|'ll| would| will| must| can)? (?:choose|pick|select|go with)"
_ANSWER_IS_JA = r"(?<!不)(?:正解|正答|[解回]答|答[え案]?|正しい(?:の|もの|選択肢))[は是:】]"
_FILLER = (
    r"(?:[\s¶:\"'「、-](?<!-(?=[\d$]))|options?|choice|letter|選択肢|therefore|both|either|most likely"
    r"|(?:clear|definite|simp|exact|actual|approximate|rough)ly|about|[約≈]){0,12}"
)
# Answer:, the best option would be, I choose, 正解は. The first letter only saves time.
MARK = re.compile(rf"(?=[abcfilrw正答解回])(?:{_ANSWER}{_IS}|{_I_CHOOSE}|{_ANSWER_IS_JA}){_FILLER}")
# A short label of any language, such as Antwort: or 정답:, marks what follows only if that is all of its line.
LABEL = re.compile(r"(?m)^[#\W]{0,4}(?!option \w\b)[^\W\d]{2,20}(?: [^\W\d]{2,20}){0,2} ?:\s*")
