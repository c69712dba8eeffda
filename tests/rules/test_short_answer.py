import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek


def passes(answer, expected, question="Who, what or when?"):
    return ek.check(answer, {"question": question, "expected": expected}, ["short_answer"])["ok"]


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (["Ada Lind", "the Lind family"], "It was **Ada Lind** [1].", "It was Ada Berg."),
        ("Wilhelm Conrad Röntgen", "Wilhelm Rontgen won it.", "Wilhelm Wien won it."),
        ("Ada Lind", "A. Lind did.", "B. Lind did."),
        ("J. R. Tanner", "John Ronald Tanner", "John Ronald Turner"),
        ("Lind, Ada", "Ada Marie Lind", "Eva Lind"),
        ("Christopher Jones", "Chris Jones was the captain.", "Christopher Columbus was the captain."),
        ("University of Leeds", "At Leeds University.", "At the University of York."),
        ("South Carolina", "In South Carolina.", "In North Carolina."),
        ("Paris, France", "In Paris.", "In Lyon, France."),
        ("Paris, France", "In Paris, France.", "In Paris, Texas."),
        ("Austria", "In Austria.", "In Australia."),
        ("Niger", "It is Niger's.", "It is Nigeria's."),
        ("green tea", "Green teas, mostly.", "Black tea, mostly."),
        ("March 8, 2018", "On 8th March 2018.", "On 9 March 2018."),
        ("2018-03-08", "On Mar. 8, 2018.", "On August 3, 2018."),
        ("21 days", "You have twenty-one days.", "You have twenty-one weeks."),
        ("two hundred and five", "There are 205.", "There are 200."),
        ("14 days", "14", "114 days"),
        ("1.5 million", "About 1,500,000.", "About 1.5 billion."),
        ("Henry VIII", "Henry the Eighth", "Henry VII"),
        ("Elizabeth I", "Queen Elizabeth I.", "I think Elizabeth II."),
        ("Vitamin A", "It is vitamin A.", "It is a lack of vitamin C."),
        ("Brazil, Colombia and Ecuador", "Ecuador, Brazil and Colombia", "Ecuador, Colombia, Peru"),
        ("Paris", "Not Lyon, but Paris.", "It is not Paris, but Lyon."),
        ("The Who", "It was The Who.", "It was The Kinks."),
        ("徳川家康", "幕府を開いたのは徳川家康です。", "幕府を開いたのは徳川家光です。"),
        ("14日以内", "十四日以内に返品できます。", "4日以内に返品できます。"),
        ("京都", "大阪ではなく京都です。", "京都ではなく大阪です。"),
        ("กรุงเทพ", "เมืองหลวงคือกรุงเทพมหานคร", "เมืองหลวงคือเชียงใหม่"),
        ("Москва", "Это Москва.", "Это Минск."),
    ],
)
def test_the_same_answer_in_other_words_passes_and_its_neighbour_fails(expected, right, wrong):
    assert (passes(right, expected), passes(wrong, expected)) == (True, False)


def test_words_of_the_question_prove_nothing():
    assert not passes(
        "I do not know which Washington state park it is.", "Washington Olympic Park", "Which Washington park?"
    )
    assert passes("It has 2,579.", "2,579 steps", "How many steps has the tower?")


@given(st.sampled_from(["{}", "Apollo {}", "{} days", "May {}, 1999", "{}日"]), st.integers(1, 31), st.integers(1, 31))
def test_a_different_number_never_passes(form, said, expected):
    assert passes(f"It is {form.format(said)}.", form.format(expected)) == (said == expected)
