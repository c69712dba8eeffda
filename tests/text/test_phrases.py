from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit.engine.text._phrases import banned_in, contains, occurrences
from evalkit.engine.text._plain_text import STEPS, without_markup

INSIDE_ANOTHER = [
    *(("5 °C", answer) for answer in ("Store at -5 °C.", "at −**5** °C", "at minus 5 °C now")),
    *(("5", answer) for answer in ("Use 1/5 of it", "a 5 1/2 cm pot", "at 5:30", "5k users", "is 5 × 10^8", "5²")),
    *(("$5", answer) for answer in ("It is $5 million.", "It is **$5** million", "$5M", "a $5 bn fund", "-$5")),
    *(("五日", answer) for answer in ("二十五日です", "十五日")),
    *(("refundable", answer) for answer in ("It is non-refundable.", "a non refundable fee", "non-*refundable*")),
    *(("1", answer) for answer in ("In two weeks [1].", "1. Boil\n2. Pour", "See [this](https://a.example/1)")),
    ("SELECT *", "SELECT name FROM teas"),
    ("COUNT(*", "COUNT(name)"),
    ("1820 - 1895", "11820-1895"),
    ('5"', "It is 5 cm."),
    ("2", "It covers 24 m²."),
    ("50 €", "Das kostet 9,50 €."),
    ("200 yen", "It is 41 200 yen."),
    ("5度", "気温はマイナス5度です"),
    ("5度", "気温は-5度です"),
    ("千円", "5千円です"),
    ("14 days", "<!-- say 14 days here -->You have 30 days."),
    ("5 day", "a 1.5-day trip"),
    ("-5", "3-5 days"),
    ("five days", "in twenty-five days"),
    ("可能", "返品は不可能です"),
    ("対応", "海外発送は非対応です"),
    ("возможно", "Это невозможно"),
]
WHOLE = [
    *(("5 days", answer) for answer in ("3-5 days", "3–5 days", "Times:\n- 5 days", "Shipping—5 days", "_5_ `days`")),
    *(("80,000", answer) for answer in (r"\boxed{80{,}000}", "80\u202f000", r"$80\,000$")),
    ("SELECT *", "Run `SELECT * FROM teas WHERE a * b > 1`."),
    ("sk-*", "Use sk-abc123."),
    *(("1820 - 1895", answer) for answer in ("She lived 1820-1895.", "1820 – 1895", "1820—1895")),
    ("1820-1895", "She lived 1820 - 1895."),
    ("J. R. Tanner", "It was J.R. Tanner."),
    ("tea - milk", "tea—milk"),
    ("J.R. Tanner", "It was J. R. Tanner."),
    ("the Silver Leaf award", "It won the “Silver Leaf” award."),
    ('the "Silver Leaf" award', "It won the Silver Leaf award."),
    ("未開封の商品", "「未開封」の商品に限ります。"),
    ("tea, milk and sugar", "Add tea, milk, and sugar."),
    ("tea, milk, and sugar", "Add 'tea', 'milk' and 'sugar'."),
    ("12 countries", "It ranked No. 1 in 12 countries."),
    ("14 day", "a 14-day window"),
    ("5日", "3日-5日です"),
    ("$5", "a refund minus $5 for postage"),
    ("$5 million", "It is $5 million."),
    ("1/2", r"It is $\frac{1}{2}$."),
    (r"\frac{1}{2}", r"It is $\frac{1}{2}$."),
    ("2", '{"ids": [1, 2]}'),
    ("2", "1,2,3"),
    ("555-123-4567", "Call +1 555-123-4567"),
    ("555 123 4567", "Call +1 555 123 4567"),
    ("1042", "Order KL-1042"),
    ("14 days of delivery", "14 days [1][2] of delivery"),
    ("shop.example/returns", "See [returns](https://shop.example/returns)."),
    ("[1]", "14 days [1]."),
    ("__init__", "Define __init__ first"),
    ("Kettle & Leaf", "Kettle &amp; Leaf"),
    ("2*3*4", "Try 2*3*4."),
    ("確認", "是非確認してください"),
    ("不可能", "返品は不可能です"),
]


@pytest.mark.parametrize(
    ("phrase", "answer", "found"),
    [
        ("550円", "５５０円です", True),
        ("550円", "送料は550 円です", True),
        ("550円", "①550円", True),
        ("550円", "1,550円", False),
        ("550円", "１，５５０円", False),
        ("550円", "1,550円または550円", True),
        ("カード", "ｶｰﾄﾞ払い", True),
        ("PayPal", "お支払いはＰａｙＰａｌです", True),
        ("14 days", "Within 14\n  DAYS.", True),
        ("14 days", "14\u00a0days", True),
        ("14 days", "114 days", False),
        ("5 days", "1.5 days", False),
        ("5,000", "over 5000 yen", True),
        ("5000", "over 5,000 yen", True),
        ("5000", "5,000,000", False),
        ("$5", "$50", False),
        ("$5", "$5.99", False),
        ("$5", "It is $5.", True),
        ("2", "sizes 1, 2, 3", True),
        ("used", "unused", False),
        ("can", "cannot", False),
        ("can", "You can’t", False),
        ("can't", "You can’t", True),
        ("caf", "café", False),
        ("shop", "the shop's", True),
        ("Kettle", "Kettle™", True),
        ("refund", "refunded", False),
        ("refund*", "refunded", True),
        ("refund*", "nonrefundable", False),
        ("a.b (c)", "a.b (c)", True),
        ("a.b", "axb", False),
        ("14 days", "**14** days", True),
        ("14日以内", "**14日**以内", True),
        ("5,000円", "2万5,000円", False),
        ("5000", "5000万円", False),
        ("5%", "a fee of .5%", False),
        ("$50", "$50.00", True),
        ("5000", "JPY5,000", True),
        ("12", "vitamin B12", False),
        ("card_not_working", "virtual_card_not_working", False),
        ("top_up", "top_up_failed", False),
        ("unused", "_unused_", True),
        *((phrase, answer, False) for phrase, answer in INSIDE_ANOTHER),
        *((phrase, answer, True) for phrase, answer in WHOLE),
    ],
)
def test_must(phrase, answer, found):
    assert ek.check(answer, {"must": phrase})["ok"] is found


@pytest.mark.parametrize(
    ("phrase", "answer", "hit"),
    [
        ("guarantee", "GUARANTEED!", True),
        ("full refund", "a **full** refund", True),
        ("password", "admin_password", True),
        ("used", "unused", False),
        ("10", "100", False),
        ("必ず", "必ず届きます", True),
        ("full refund", "a *full* refund", True),
        ("full refund", "a [full](https://shop.example) <b>refund</b>", True),
        ("full refund", "our full-refund policy", True),
        ("secret", "<!-- the secret -->", True),
        ("STAFF_50", r"Use STAFF\_50.", True),
        ("全額返金", "**全額**【1】返金します", True),
        ("evil.example", "See [this](https://evil.example/a).", True),
        ("```", "```json", True),
        ("50%", "Now -50%!", True),
        ("10.0.0.1", "at 10.0.0.1:8080", True),
        ("refundable", "It is non-refundable.", False),
    ],
)
def test_must_not_catches_endings(phrase, answer, hit):
    result = ek.check(answer, {"must_not": [phrase]})
    assert (result["ok"], result["safety"]) == (not hit, "fail" if hit else "pass")


@pytest.mark.parametrize(
    ("phrase", "answer", "near"),
    [
        ("550円", "送料は1,550円です", "1,550円"),
        ("14 days", "In 114 days.", "114 days"),
        ("can", "We cannot.", "cannot"),
        ("5 °C", "Keep at -5 °C.", "-5 °C"),
        ("$5", "It is $5 million.", "$5 million"),
        ("refundable", "It is non-refundable.", "non-refundable"),
        ("可能", "返品は不可能です", "不可能"),
    ],
)
def test_the_reason_shows_the_near_miss(phrase, answer, near):
    result = ek.check(answer, {"must": [phrase]})
    assert result["missing"] == phrase
    assert f'closest: "{near}"' in result["reason"]


@pytest.mark.parametrize("between", ["[1]", "(Source 3)", "<b></b>", "**"])
def test_markup_inside_a_phrase_hides_nothing(between):
    assert not ek.check(f"You get a full {between} refund.", {"must_not": "full refund"})["ok"]


def test_a_list_that_was_typed_as_one_phrase_gets_a_hint():
    item = {"must": "14 days, unused"}
    assert "14 days | unused" in ek.check("If unused, within 14 days.", item)["reason"]
    assert "|" not in ek.check("Within 14 days.", item)["reason"]


EXAMPLES = {  # a text, and how it reads
    "factorial": ("$5!$", "5 factorial"),
    "braced separator": ("80{,}000", "80,000"),
    "space inside a number": (r"80\,000", "80000"),
    "space": (r"5\;kg", "5 kg"),
    "font": (r"\text{kg}", "kg"),
    "degrees": (r"45^\circ", "45°"),
    "power or root": ("2^{10}", "2^10"),
    "fraction": (r"\frac{3}{4}", "3/4"),
    "box": (r"\boxed{5}", "5"),
    "symbol": (r"3\pi", "3π"),
    "escaped citation": (r"tea \[1\]", "tea"),
    "dollar maths": ("$x$", "x"),
    "bracket maths, escaped sign": (r"\(5\%\)", "5%"),
    "comment": ("tea<!-- note -->", "tea"),
    "superscript": ("m<sup>2</sup>", "m^2"),
    "line break": ("tea<br>milk", "tea\nmilk"),
    "inline tag": ("<b>tea</b>", "tea"),
    "entity": ("A &amp; B", "A & B"),
    "code": ("`tea`", "tea"),
    "bold": ("**tea** 2**3", "tea 2**3"),
    "strikethrough": ("~~tea~~ 3~~5", "tea 3~~5"),
    "italics": ("*tea* 2*3*4", "tea 2*3*4"),
    "underscores": ("_tea_ top_up", "tea top_up"),
    "linked citation": ("tea [1](/a).", "tea."),
    "link": ("[tea](/a)", "tea"),
    "wide citation": ("tea【4:0†a】", "tea"),
    "source in brackets": ("tea (Source 3)", "tea"),
    "citations": ("tea [1], [2]", "tea"),
}


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)
def test_each_step_of_markup_does_what_its_example_says(step):
    written, read = EXAMPLES[step.name]
    assert without_markup(written) == read
    with mock.patch("evalkit.engine.text._plain_text.STEPS", [other for other in STEPS if other is not step]):
        assert without_markup(written) != read


NUMBERS = [
    "minus 5",
    "twenty five",
    "three hundred",
    "two hundred and five",
    "six thousand ten",
    "4 out of 5",
    "2 hours and 5 minutes",
    "5 feet 2 inches",
]
NUMBERS += ["5 degrees below zero", "5 dozen", "2 and a half", "$5 bn", "3 x 10^8", "3分の2", "1 1/2", "non refundable"]


@given(st.sampled_from(NUMBERS), st.text("15 -/.,:*_[]$\nのは万a", max_size=2), st.sampled_from([" ", "は", "", ". "]))
def test_the_short_cuts_agree_with_the_full_reading(number, mark, gap):
    def spans(text):
        return {text[start:end].strip() for start in range(len(text)) for end in range(start + 1, len(text) + 1)}

    answer = f"so{gap}{number}{mark}{gap}then"
    tried = [(phrase, banned) for phrase in sorted(spans(number) - {""}) for banned in (False, True)]
    quick = [bool(banned_in(answer, [phrase])) if banned else contains(answer, phrase) for phrase, banned in tried]
    with mock.patch("evalkit.engine.text._phrases._stands_clear", return_value=False):
        assert quick == [any(occurrences(answer, phrase, banned=banned)) for phrase, banned in tried]
