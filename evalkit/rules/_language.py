"""The rule `language`: the script and language that an answer is written in."""

import functools
import re
from typing import Any

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..errors import EvalkitError
from ._regex import builtin_pattern
from ._rule import last_question, make_rule, require_known, rule

_SCRIPTS: tuple[str, ...] = (
    "latin",
    "cyrillic",
    "greek",
    "arabic",
    "hebrew",
    "devanagari",
    "thai",
    "hangul",
    "han",
    "armenian",
)
_SCRIPTS += ("georgian", "ethiopic", "bengali", "gurmukhi", "gujarati", "oriya", "tamil", "telugu", "kannada")
_SCRIPTS += ("malayalam", "sinhala", "tibetan", "myanmar", "khmer", "lao")
_LANGUAGES = {  # by ISO 639 code: the name and the script
    "en": ("english", "latin"),
    "es": ("spanish", "latin"),
    "fr": ("french", "latin"),
    "de": ("german", "latin"),
    "it": ("italian", "latin"),
    "pt": ("portuguese", "latin"),
    "ja": ("japanese", "han"),
    "zh": ("chinese", "han"),
    "ko": ("korean", "hangul"),
}
_SURE = 10  # how many times likelier than the wanted language another must be
_LONGEST_WORD = 20  # letters; a longer run is a sentence in a script with no spaces
_MAX_READ = 1000  # characters
# Code, links, addresses and ids such as KL-1042 are in no language.
_NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*+`|(?<![!-~])(?=[!-~]*?(?:[@\d]|://))[!-~]++", re.DOTALL)
_RARER_LETTER = re.compile(
    "[\u0370-\u1dff\u1f00-\u1fff\u3130-\u318f\ua500-\ud7ff\ufb00-\ufeff]"
)  # neither Latin nor Han
_JAPANESE_GRAMMAR = re.compile(
    "[ぁ-ん][すたんい](?:[。！!]|$)|[A-Za-z] ?[がをはでとやの]"
)  # a polite ending, or a particle
_BRAND = re.compile(r"(?<![A-Za-z])[a-z]?[A-Z][A-Za-z]*")  # Apple Pay, iPhone
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa\uff66-\uff9d]")


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _written_in(text: str) -> tuple[str, list[str]]:
    """Find the script with the most letters, and the languages that it may be, likeliest first, if that can be told."""
    text = _NOT_PROSE.sub(" ", text)
    if _JAPANESE_GRAMMAR.search(text):
        text = _BRAND.sub(" ", text)
    letters = {script: rf"\p{{{script}}}+" for script in (["latin"] if text.isascii() else _SCRIPTS)}
    if "han" in letters:
        letters["han"] = r"[\p{han}\p{hiragana}\p{katakana}ー]+"
        if not _RARER_LETTER.search(text):  # only saves time
            letters = {script: letters[script] for script in ("latin", "han")}
    runs = {script: builtin_pattern(pattern).findall(text) for script, pattern in letters.items()}
    # One character of these two says about as much as three letters.
    sizes = {key: sum(map(len, runs[key])) * (3 if key in ("han", "hangul") else 1) for key in runs}
    script = max(sizes, key=sizes.__getitem__)
    if not sizes[script]:
        return "", []
    if script == "han":  # the library takes a Japanese address for Chinese, and kana settle it
        return script, ["ja"] if _KANA.search(text) else ["zh"] if sizes[script] > 3 * 6 else []
    if script == "hangul" or (len(runs[script]) < 2 and sizes[script] < _LONGEST_WORD):
        return script, []
    return script, _likely(text)


def _likely(text: str) -> list[str]:
    step = len(text) // _MAX_READ + 1
    ranked = _identifier().rank(" ".join(text.split()[::step]))
    return [code for code, chance in ranked if chance * _SURE >= ranked[0][1]]


def _asked_in(item: Item) -> tuple[str, list[str]]:
    """Find the question's script, and the languages that it may be in."""
    script, likely = _written_in(last_question(item))
    if not script:
        raise EvalkitError('the question has no words to tell its language by. Name one: language("en").')
    return script, likely


def _name(code: str) -> str:
    return _LANGUAGES[code][0] if code in _LANGUAGES else f"the language {code!r}"


@rule
def language(name: str | None = None) -> Check:
    """Require the answer to be mostly in this language or script. With no name, in that of the question."""
    named = {script: (script, list[str]()) for script in _SCRIPTS}
    named |= {key: (script, [code]) for code, (word, script) in _LANGUAGES.items() for key in (code, word)}
    if name and name.lower() not in named:  # only now is the library's model loaded
        named |= {code: ("", [code]) for code in _identifier().nb_classes}
        require_known(name.lower(), named, "language or script name")

    def grade(answer: str, item: Item) -> Outcome:
        script, wanted = named[name.lower()] if name else _asked_in(item)
        its_script, likely = _written_in(answer)
        if its_script and not script:  # the kit knows no script for this code, so only the detected language counts
            script, likely = its_script, _likely(_NOT_PROSE.sub(" ", answer))
        other = likely[0] if wanted and likely and set(wanted).isdisjoint(likely) else ""
        if its_script and its_script == script and not other:
            return PASSED
        said = (
            f"is in {_name(other) if other else its_script + ' script'}"
            if its_script
            else "has no words in a known script"
        )
        return Outcome(False, reason=f"{said}; expected {_name(wanted[0]) if wanted else script + ' script'}")

    return make_rule(grade, "format", validate=None if name else _asked_in)
