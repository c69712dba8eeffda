import pytest
from playwright.sync_api import expect

import evalkit as ek
from evalkit.course import traffic

LESSON = ek.course.lesson(6)


@pytest.fixture(scope="module")
def names():
    logs = traffic.logs()
    return {"ek": ek, "logs": logs, "daily": ek.monitor.daily(logs)}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("edit_alerts", ["ek.monitor.alerts(daily, 'tool_call_rate')", "'answer_length'"]),
        ("worst_topic", ["'orders'"]),
        (
            "order_items",
            [
                "[{'question': 'Where is KL-1042?', 'must': 'KL-1042'}]",
                "[{'question': 'Where is KL-1042?', 'must': 'cancelled'}]",
                "[{'question': 'Where is KL-1042?'}]",
                "[{'question': 'Can I return it?', 'must': 'unused'}]",
            ],
        ),
    ],
)
def test_self_checks(names, name, wrong):
    assert LESSON.check(name, ...).status == "not attempted"
    assert {LESSON.check(name, eval(code, names)).status for code in wrong} == {"not yet"}
    exec(LESSON.exercises[name].solution, names)
    assert LESSON.check(name, names[name]).status == "right"


@pytest.mark.browser
def test_the_widgets_in_a_browser(lab):
    page = lab.open("06_watch_production.ipynb")
    board = lab.output_of("ek.widgets.dashboard")
    expect(board.get_by_role("button", name="Draft items")).to_be_disabled()
    board.locator('[data-metric="tool_call_rate"] [data-day="2027-03-11"]').click()
    expect(board).to_contain_text("New served model: practice-2")
    expect(board.locator(".ek-chats tbody tr")).to_have_count(30)
    board.get_by_label("Day", exact=True).fill("2027-02-10")
    expect(board).not_to_contain_text("New served model")
    board.get_by_role("button", name="Thumbs-down rate rose").click()
    expect(board).to_contain_text("New words: gift")
    board.get_by_role("button", name="Draft items").click()
    expect(board.locator(".ek-drafted tbody tr").first).to_contain_text("gift wrapping")

    speed = lab.output_of("ek.widgets.alert_speed")
    tiles = speed.locator(".ek-tiles")
    expect(tiles).to_contain_text("typical wait4 days")
    for slider, key, shown in ((0, "ArrowRight", "91 days"), (1, "End", "wait1 day"), (2, "Home", "3.0% to 3.5%")):
        speed.locator(".noUi-handle").nth(slider).focus()
        page.keyboard.press(key)
        expect(tiles).to_contain_text(shown)

    expect(lab.output_of("ek.widgets.edit_set")).to_contain_text("gift wrapping")
    assert not lab.console_errors
