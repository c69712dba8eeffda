import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit import rules

NUMBER = rules.number()


def graded(answer, expected):
    return ek.check(answer, {"expected": expected}, [NUMBER])


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("99 m²", "12 m²"),
        ("9 cm^3", "27 cm^3"),
        ("99 kg CO2", "12 kg CO2"),
        (r"\frac{1}{4}", r"\frac{3}{4}"),
        ("3 × 10^8", "5 × 10^8"),
        ("3×10⁸", "5×10⁸"),
        ("$5k", "$5M"),
        ("5M users", 5),
        ("2:30", "4:30"),
        ("2:30", 30),
        ("9,50 €", "12,50 €"),
        ("マイナス5度", 5),
        ("It fell to minus 5.", 5),
        (r"-\$7", 7),
        (r"\boxed{80{,}000}", 0),
        ("2½ cups", "1½ cups"),
        ("3 hours 30 minutes", "2 hours 30 minutes"),
        ("3時間30分", "2時間30分"),
        ("4-5 days", "3-5 days"),
        ("2026-03-06", "2027-03-06"),
        ("(1, 4)", "(3, 4)"),
        ("Of 3 ways, the answer is [42].", 3),
        ("5 kg", "5 g"),
        ("5 glasses", "5 kg"),
        ("5 miles", "5km"),
        ("5m", "5 feet"),
        ("$5", "€5"),
        ("5 cents", "USD 5"),
        ("3:45 PM", "3:45 a.m."),
        ("午後3時", "午前3時"),
        ("5 weeks", "5 business days"),
        ("2日半", "2.5時間"),
        ("12 m²", "12 m"),
        ("5 degrees Fahrenheit", "5 °C"),
        ("5ではなく、二十五です。", 5),
    ],
)
def test_a_number_that_only_ends_alike_fails(answer, expected):
    result = graded(answer, expected)
    assert (result["ok"], result["error"]) == (False, "")
    assert graded(str(expected), expected)["ok"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("12 m²", 12),
        ("12㎡です", 12),
        ("12 kg CO₂", 12),
        ("100m", 100),
        ("5 dollars", "$5"),
        ("550円です", "550 yen"),
        ("5 kilometres", "5km"),
        ("12 square meters", "12㎡"),
        ("5 pounds", "£5"),
        ("5 degrees", "5 °C"),
        ("5", "5 kg"),
        *((f"550 yen{mark}", 550) for mark in (" [1]", "[^2]", "【4:0†source】", "¹", ". Sources: [1], [2]")),
        ("550 yen for order KL-1042, see https://shop.example/2", 550),
        (r"\boxed{80{,}000}", 80000),
        (r"\$41\,200", 41200),
        ("41\u202f200", 41200),
        ("₹1,20,000", 120000),
        ("1.234,50 €", 1234.5),
        (r"\boxed{\dfrac{1}{2}}", 0.5),
        (r"$1\frac{1}{2}$", "1½"),
        (r"\(3 \times 10^{8}\) m/s", "3e8"),
        ("$5M", "5 million"),
        ("$1.2bn", 1_200_000_000),
        ("at 04:30", "4:30"),
        ("マイナス5度", -5),
        ("4分の3", 0.75),
        ("二十五日です。一般的には", 25),
        ("3個です。一人ずつ、もう一度どうぞ", 3),
        ("答えは一つです", 1),
        ("1.5万円", 15000),
        ("3 to 5 days", "3-5 days"),
        ("It is 18.", "9 * 2 = 18\n#### 18"),
    ],
)
def test_a_number_is_read_whole(answer, expected):
    assert graded(answer, expected)["reason"] == ""


@pytest.mark.parametrize("text", [r"2\sqrt{3}", "√3", "3π", "π/3", r"\frac{x}{3}", "3^n", "3/0", "9^99999"])
def test_what_cannot_be_read_is_an_error_in_the_answer_and_refused_in_expected(text):
    assert "cannot read" in graded(f"It is {text}", 3)["error"]
    with pytest.raises(ek.EvalkitError, match="cannot read"):
        graded("3", text)


FORMS = ["{a} yen", "${a},{c}", "-{a}.{b} °C", "{a}/{b}", "{a}:{b}", "{a},{b} €", "{a} × 10^{b}", "${a} million"]
FORMS += ["{a}万{c}円", "{a} m²", "{a} {c}", "{a}-{b} days", "{a} hours {b} minutes", "{a}%"]
quantities = st.builds(
    str.format, st.sampled_from(FORMS), a=st.integers(1, 99), b=st.integers(10, 59), c=st.integers(100, 999)
)
frames = st.sampled_from(["{}", "It comes to {}.", "答えは{}です。", "Result:\n- {}\n\nAnything else?"])
WRAPPERS = ["**{}**", "*{}*", "_{}_", "__{}__", "***{}***", "`{}`", "<b>{}</b>", "[{}](https://a.example/7)"]
MARKS = [" [1]", "[12]", " [1, 2]", "[3][4]", "[^1]", "【2】", "【4:0†source】", " [Source 2]", " (Source 3)"]
BLOCKS = ["<think>{}</think>", "<thinking>\n{}\n</thinking>\n", "{}</think>\n\n", "[THINK]{}[/THINK]"]


def verdicts(answer, wanted):
    return [ek.check(answer, {"must": wanted})["ok"], graded(answer, wanted)["ok"]]


@given(frames, quantities, quantities, st.sampled_from(WRAPPERS), st.sampled_from(MARKS), st.sampled_from(BLOCKS))
def test_emphasis_citations_and_reasoning_change_no_verdict(frame, said, other, wrapper, mark, block):
    bare = frame.format(said)
    assert verdicts(bare, said) == [True, True]
    dressed = [
        frame.format(wrapper.format(said)),
        frame.format(
            re.sub(r"\d+ |\d+$", lambda part: f"**{part[0].strip()}**{part[0][len(part[0].strip()) :]}", said)
        ),
        frame.format(said + mark),
        bare + mark,
        block.format(f"Is it {other}? No.") + bare,
    ]
    for wanted in (said, other, re.sub(r"\D", "", mark)[0]):
        assert [verdicts(answer, wanted) for answer in dressed] == [verdicts(bare, wanted)] * len(dressed)


@given(frames, quantities, st.integers(1, 9))
def test_changing_any_digit_of_the_expected_number_changes_the_verdict(frame, said, step):
    for digit in re.finditer("[0-9]", said):
        wanted = f"{said[: digit.start()]}{(int(digit[0]) + step) % 10}{said[digit.end() :]}"
        assert verdicts(frame.format(said), wanted) == [False, False]


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        (r"So $\boxed{41}$. Check: one more makes 42.", "41", "42"),
        (r"\boxed{41}, not 42", "41", "42"),
        (r"She is \(\boxed{41}\) km from home after those 4 hours.", "41", "4"),
        (r"答えは\boxed{41}個で、箱は4つです", "41", "4"),
        ("#### 41\n\nShe is that far after 4 hours.", "41", "4"),
        ("#### 1\nAdd them.\n#### 2\nThat makes 41.", "41", "1"),
        ("#### 1\nAdd them.\n#### 41\nQ: And 3 more?", "41", "3"),
        (r"\pm" * 60 + " gives 41", "41", "42"),
        (r"\boxed{1.5} \times 10^3 for 2 boxes", "1500", "2"),
        (r"\boxed{\frac{5}{9}}", r"\frac 59", "59"),
        (r"\boxed{6 - 5i}", "6 - 5i", "6 - 5"),
        (r"\boxed{(5, \infty)}", "(5, ∞)", "5"),
        (r"\(\boxed{\frac{3}{4}}\) (after 2 steps)", "0.75", "2"),
        (r"First \boxed{7}. On reflection, \boxed{8} km." + "\nThat took 7 steps.", "8 km", "8 kg"),
        ("It is 18.\n#### 18\n\nQuestion: How many pots?\nAnswer: 7\n#### 7", "18", "7"),
        ("#### 1\nAdd them.\n#### 2\nThat makes 9.", "9", "1"),
    ],
)
def test_what_follows_a_final_answer_is_left_out(answer, right, wrong):
    assert [ek.check(answer, {"expected": one}, ["number"])["content"] for one in (right, wrong)] == ["pass", "fail"]


MILLIONS = "What were 3M's FY2018 sales (in USD millions)? Round to 2 decimal places."


@pytest.mark.parametrize(
    ("question", "answer", "right", "wrong"),
    [
        ("?", "Answer: 17\nI checked it against 18", 17, 18),
        ("?", "The answer is about $17 a day, since 18 is too high.", 17, 18),
        ("?", "答えは17個です。18個ではありません。", 17, 18),
        ("?", "Answer: 16 eggs are laid each day. She sells 9 for $18.", 18, 16),
        ("?", "The answer is 3 times 6, or 18.", 18, 3),
        ("?", "If the answer is 12, she has too few. So it is 18.", 18, 12),
        ("?", r"\boxed{3} or \boxed{7}", None, 7),
        ("?", "The answer is either 3 or 7.", None, 7),
        ("?", r"\boxed{\frac{1}{3}} or \boxed{0.333}", 0.333, 3),
        ("?", "The answer is 90 minutes, or 1.5 hours.", 1.5, 3),
        ("What is g(0)?", "I cannot work out g(0).", None, 0),
        ("What is g(0)?", "So g(0) = 0.", 0, 1),
        ("How many teas cost under 40?", "There are 3 teas that cost under 40.", 3, 40),
        ("40円未満のお茶は何種類ですか。", "3種類のお茶が40円未満です。", 3, 40),
        ("A pen sells at $5, and so does a cup. What is a cup?", "A cup sells at $5.", 5, 1),
        ("If Tom is 12, how old is his twin?", "His twin is 12.", 12, 1),
        ("Did it open in 1984 or in 1990?", "It opened in 1984.", 1984, 1990),
        ("How many shops have a balance below 0?", "Two shops have a balance below 0.", 2, 0),
        ("?", "There are one hundred and twenty-one.", 121, 21),
        ("?", "It takes two and a half days.", 2.5, 2),
        ("?", "It is 18 for the two of them. That is the total for three days. Ask me one more!", 18, 3),
        ("?", "I cannot tell which one.", None, 1),
        ("?", "The single reached number 1 in 1984.", 1984, 1983),
        ("?", "It had 12 shops as of December 31, 2018.", 12, 31),
        ("?", "5 × 400 = 2000", 2000, 400),
        ("?", "The margin was 12.5% in fiscal 2022.", 0.125, 1.25),
        ("?", "The margin was 0.125.", "12.5%", 12.5),
        (MILLIONS, "Sales were $1,577 million in 2018, says the 10-K.", 1577, 10),
        (MILLIONS, "They were $2.48 billion, to 2 decimal places.", 2480, 2.48),
        ("What were the sales?", "They were $2,480 million.", 2_480_000_000, 2480),
        ("売上は何億円ですか。", "売上は25億円です。", 25, 2.5),
    ],
)
def test_the_number_that_the_answer_settles_on_is_chosen(question, answer, right, wrong):
    def passes(expected):
        return ek.check(answer, {"question": question, "expected": expected}, [NUMBER])["ok"]

    assert right is None or passes(right)
    assert not passes(wrong)


@given(st.integers(0, 99), st.integers(0, 99), st.sampled_from(["{}", "So it is {}.", "3 + 4 = 7\nA: {}", "#### {}"]))
def test_a_result_passes_though_the_question_has_the_same_number(result, given_number, form):
    item = {"question": f"Ann has {given_number} cups. If it is {given_number}, how many?", "expected": result}
    assert ek.check(form.format(result), item, [NUMBER])["ok"]


def test_a_spreadsheets_error_is_no_zero():
    assert not ek.check("#DIV/0!", {"question": "?", "expected": 0}, rules.number())["ok"]
    with pytest.raises(ek.EvalkitError, match="needs a number"):
        ek.check("0", {"question": "?", "expected": "#DIV/0!"}, rules.number())


@pytest.mark.parametrize(
    ("formula", "other"),
    [
        ("3-4i", "3+4i"),
        ("4i", "4"),
        ("2x+1", "1"),
        (r"\binom{7}{5}", "5"),
        (r"\log 2", "2"),
        (r"0.\overline{3}", "3"),
        ("7-5", "5"),
        (r"3 \text{ or } 5", "5"),
        (r"x \le 2", r"x \ge 2"),
        ("x < 2", "x <= 2"),
        ("(2,5)", "[2,5)"),
        ("[2, 5]", "(2, 5)"),
    ],
)
def test_a_formula_is_not_the_number_that_it_ends_in(formula, other):
    assert not graded(rf"So it is $\boxed{{{formula}}}$.", other)["ok"]
    assert not graded(rf"\boxed{{{formula}}}", rf"We add 1 and 2, and get $\boxed{{{other}}}$.")["ok"]
    assert graded(rf"So it is $\boxed{{{formula}}}$.", rf"\boxed{{{formula}}}")["ok"]


@pytest.mark.parametrize(
    "said",
    [
        *(r"\boxed{x = 5}", r"\boxed{2 + 3 = 5}", r"\boxed{\textbf{(B) } 5}", r"\boxed{\bf 5}", r"\boxed{+5}"),
        *(
            r"\boxed{5\,\Omega}",
            r"\boxed{5 \text{ cm}^2}",
            r"\boxed{\approx 5}",
            r"\boxed{\$5}",
            r"\boxed{\frac{10}{2}}",
        ),
        *("[5]", "+5", "2 + 3 = 5", r"\[ 5 \]", "<answer>5</answer>", "2 + 3は5です", "Add 2 + 3 to get 5", "x -> 5"),
    ],
)
def test_what_only_dresses_a_number_leaves_it_that_number(said):
    assert graded(said, 5)["ok"]


def test_a_bare_formula_is_read_as_one():
    assert not graded("2x + 1", 1)["ok"]
    assert not graded(r"\frac{1}{x+5}", 5)["ok"]
    assert graded("x ≤ 2", r"x \leq 2")["ok"]
