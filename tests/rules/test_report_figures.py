"""Answers about a company's reports. A model wrote them in the styles of chat models, and gave each its verdict."""

import pytest

import evalkit as ek

CAPEX = "What is the FY2021 capital expenditure (in USD millions) for Leafco? Use the cash flow statement."
INCOME = "What was Leafco's net income, in USD millions?"
ASSETS = "What were Leafco's total assets at the end of FY2020? Answer in USD billions."
MARGIN = (
    "What is Leafco's FY2018 - FY2020 3 year average net margin? Answer in percents and round to one decimal place."
)
RATIO = (
    "What is the FY2019 quick ratio? It is defined as: quick assets / current liabilities. Round to two decimal places."
)


@pytest.mark.parametrize(
    ("question", "expected", "is_right", "answer"),
    [
        (CAPEX, 1840, True, "Leafco's capital expenditure was $1,840 million in fiscal year 2021."),
        (CAPEX, 1840, True, "It spent $1.84 billion in the year ended June 30, 2021, according to its 2021 10-K."),
        (CAPEX, 1840, True, "Purchases of equipment were $1,840,312 thousand, or about $1,840.3 million."),
        (CAPEX, 1840, True, "Capex was **$1,840M** for FY 2021."),
        (CAPEX, 1840, False, "Capex was $1,840 million in 2020 and $2,110 million in 2021."),
        (CAPEX, 1840, False, "Capex was $1,840 billion."),
        (CAPEX, 2021, False, "The filing does not give the capital expenditure for FY2021."),
        (ASSETS, 12.4, True, "Total assets were $12,437 million as of 31 December 2020."),
        (ASSETS, 12.4, True, "They came to $12,437,000,000 at year-end 2020."),
        (ASSETS, 12.4, False, "Total assets were $12.4 million."),
        (MARGIN, 0.062, True, "(5.1% + 6.4% + 7.1%) / 3 = 6.2%\n\nSo the margin averaged 6.2% over the 3 year period."),
        (MARGIN, 0.062, True, "The average net margin is 6.2% for FY2018 - FY2020, rounded to one decimal place."),
        (MARGIN, 0.062, True, "The average was 6.2% from 2018 to 2020."),
        (MARGIN, 0.062, False, "The average net margin is 0.62%."),
        (MARGIN, 0.03, False, "I cannot work out the 3 year average without the 2018 statements."),
        (RATIO, 1.35, True, "$2,700 million / $2,000 million = 1.35, rounded to 2 decimal places."),
        (
            RATIO,
            1.35,
            True,
            "The quick ratio is 1.35. That means it has $1.35 of quick assets for every dollar it owes.",
        ),
        (RATIO, 1.35, False, "The quick ratio was 1.35 in 2018, and it is 1.12 in 2019."),
        (RATIO, 1.35, True, "The quick ratio is 1.35 (2,700.9 / 2,000.5)."),
        (RATIO, 5, False, "The quick ratio is 1.35 (2,700.9 / 2,000.5)."),
        (RATIO, 1.35, False, "It is either 1.12 or 1.35."),
        (CAPEX, 1840, False, "It was $2,110 million or $1,840 million."),
        (RATIO, 1.35, True, "It is 1.35 or 135%."),
        (RATIO, 1.35, False, "It is 1.12, not 1.35."),
        (RATIO, 1.35, True, "It is 1.35 rather than 1.12."),
        (CAPEX, 1840, False, "Capex wasn't $1,840 million."),
        (INCOME, 310, False, "Net income was $(310) million."),
        (INCOME, -310, True, "Net income was $(310) million."),
        (INCOME, -1310, True, "Net income was $(1,310)."),
    ],
)
def test_a_figure_from_a_report_gets_its_verdict(question, expected, is_right, answer):
    graded = ek.check(answer, {"question": question, "expected": expected}, [ek.rules.number(relative=0.01)])
    assert graded["ok"] == is_right
