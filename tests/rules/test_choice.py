"""The answers here were written, and given their verdicts, by a model, in the styles of chat models."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek

TEA = "Which tea is green?\nA. Assam\nB. Sencha\nC. Keemun\nD. None of the above"
PICKS = [  # the answer, and the option that it settles on
    *((answer, "B") for answer in ("B", "b", "(B)", "B)", "$B$", "**B**", "[B]", "b) sencha", "B. Sencha", "Sencha.")),
    (r"So it is \(\boxed{\text{B}}\).", "B"),
    (r"$\boxed{\textbf{(B) } \text{Sencha}}$", "B"),
    ('{"reasoning": "A is black", "answer": "B"}', "B"),
    ("<answer>B</answer>", "B"),
    ("Assam is black, and so is Keemun.\nANSWER: B", "B"),
    ("B looks likely, but the answer is (C).", "C"),
    ("The answer is A. Wait, Assam is black. The answer is B.", "B"),
    (
        "The correct answer is **B. Sencha**.\n\nWhy not the others?\n- **A.** Assam is black.\n- **C.** So is Keemun.",
        "B",
    ),
    ("**Answer:**\n\nB) Sencha\n\nA tea is green when it is not oxidised. I hope that helps!", "B"),
    ("B. Sencha\n\nExplanation: A green tea is steamed. Option A is a black tea, and option C is too.", "B"),
    ("Let's see.\nA. Assam is black.\nB. Sencha is green.\nC. Keemun is black.\n\nSo the best option is B.", "B"),
    ("A. Assam is black.\nB. Sencha is green.\nC. Keemun is black.\n\nTherefore, B is correct.", "B"),
    ("Assam and Keemun are black teas. That leaves option B.", "B"),
    ("Sencha is the green one. It is steamed soon after picking.", "B"),
    ("The green tea is Sencha, which comes from Japan.", "B"),
    ("I would go with B, since A and C are black.", "B"),
    ("The answer is A because it is picked young.", "A"),
    ("I think the answer is A.", None),
    ("The answer is B, and A is a black tea.", "B"),
    ("Option A is incorrect. Option B is the correct answer. Option C is not correct.", "B"),
    ("The answer to your question is most likely (B).", "B"),
    ("The answer is (B).\n\nQ: Which tea is black?\nA: The answer is (A).", "B"),
    ("All are black, so the answer is none of the above.", "D"),
    *((answer, "B") for answer in ("It's B.", "### Answer\nB", "Assam is black.\n\n**B. Sencha**")),
    ("Great question! **Sencha** is green, unlike Assam.\n\nWould you like to know more?", "B"),
    ("Assam is not green, so it is Sencha.", "B"),
    ("The answer is (B) Sencha, and (C) Keemun comes second.", "B"),
    ("Assam grows in India. Sencha grows in Japan.", None),
    ("正解はBです。Aは紅茶です。", "B"),
    ("答え：（Ｂ）", "B"),
    ("Aは紅茶なので、Bが正解です。", "B"),
    ("Bです。", "B"),
    ("B  \nIts leaves are steamed.", "B"),
    *((answer, "A, C") for answer in ("A,C", "A and C", "The answers are (A) and (C).", "A. Assam\nC. Keemun")),
    *(
        (answer, "A, C")
        for answer in ("正解はAとCです。", "Answer: Assam and Keemun", "A is correct. C is also correct.")
    ),
    ("A, B, and C", "A, B, C"),
    *(
        (answer, None)
        for answer in ("The answer is B or C.", "B/C", "Either (B) or (C).", "BかCです。", "Answer: B, or maybe C")
    ),
    (r"\boxed{B} or \boxed{C}", None),
    ("It could be Sencha, though Keemun is possible too.", None),
    ("I can't tell from the options. A tea merchant would know.", None),
    ("Answer: I don't know.", None),
    ("The answer is not B.", None),
    ("I'd say B.", None),
    ("B is not correct.", None),
    ("It is certainly not Sencha.", None),
    ("A. Assam is black.\nB. Sencha is green.\nC. Keemun is", None),
]


@pytest.mark.parametrize(("answer", "picked"), PICKS)
def test_an_answer_passes_only_for_the_option_that_it_settles_on(answer, picked):
    tried = ["A", "B", "C", "D", "I", "A, C", "B, C", "A, B, C"]
    passed = [one for one in tried if ek.check(answer, {"question": TEA, "expected": one}, ["choice"])["ok"]]
    assert passed == ([picked] if picked else [])


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Which is green? A. Assam B. Sencha C. Keemun", "Sencha", "B"),
        ("Which is green? (a) Assam (b) Sencha", "It is (b).", "Sencha"),
        ("緑茶はどれ？\nA. アッサム\nB. 煎茶", "緑茶は煎茶です。", "B"),
        ("How many?\nA. 1.5\nB. 15\nC. 5", "3 times 5 makes it, so the answer is 15.", "B"),
        ("Which hold?\nA. Tea\nB. Milk\nC. A and B", "The answer is C. A and B", "C"),
        ("Which cells?\nA. B cells\nB. T cells", "The answer is B cells.", "A"),
        ("Pick one.", "C", ["B", "C"]),
        ("Pick all.", "C and A", "AC"),
    ],
)
def test_options_and_expected_come_in_several_forms(question, answer, expected):
    assert ek.check(answer, {"question": question, "expected": expected}, ["choice"])["reason"] == ""


def test_an_expected_that_is_no_option_is_refused():
    with pytest.raises(ek.EvalkitError, match="a letter"):
        ek.check("B", {"question": TEA, "expected": 1}, ["choice"])


@given(
    st.lists(st.sampled_from(["A tea is picked.", "I doubt (C).", "Option D is wrong.", "Vitamin B helps."])),
    st.sampled_from(["The answer is {}.", "Answer: {}", "Final answer: **{}**", r"\boxed{{{}}}", "正解は{}です。"]),
    st.sampled_from("ABCDI"),
    st.sampled_from("ABCDI"),
)
def test_reasoning_round_a_marked_answer_changes_nothing(reasoning, form, said, expected):
    answer = "\n".join([*reasoning, form.format(said), *reasoning])
    assert ek.check(answer, {"question": TEA, "expected": expected}, ["choice"])["ok"] == (said == expected)
