import csv
from itertools import chain, pairwise

import phonenumbers
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.engine.text._personal_data import find, mask

PERSONAL = {
    "email": [
        "ann.o'neil+tea@mail.example.co.jp",
        "ａｎｎ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        "josé@example.com",
        "09012345678@example.jp",
    ],
    "phone": [
        "090-1234-5678",
        "09012345678",
        "０３（１２３４）５６７８",
        "090ー1234ー5678",
        "(415) 555-0134",
        "1-800-555-0134",
    ],
    "card": ["4242424242424242", "4242 4242 4242 4242", "５５５５－５５５５－５５５５－４４４４", "3782 822463 10005"],
    "postal code": ["100-0001", "１５０－００４２", "SW1A 1AA", "K1A 0B1"],
}


@pytest.mark.parametrize("frame", ["{}", "It is {}.", "それは{}です。", "KL-1042 {}, 3 March"])
@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in PERSONAL.items() for value in values])
def test_personal_data_is_masked_and_the_rest_is_untouched(frame, kind, value):
    assert mask(frame.format(value)) == frame.format(f"[{kind}]")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("The card I used for my order is 4111 1111 1111 1111", "The card I used for my order is [card]"),
        ("The card on my order is 4111111111111111", "The card on my order is [card]"),
        ("Card for this order: 4111111111111111", "Card for this order: [card]"),
        ("order number 4111 1111 1111 1111", "order number [card]"),
        ("The phone number on the order is 415-555-2671", "The phone number on the order is [phone]"),
        ("The phone number on the order is 4155552671", "The phone number on the order is [phone]"),
        ("4111 **1111** 1111 1111 or 4111\u200b1111\u200b1111\u200b1111", "[card] or [card]"),
        ("<b>415</b>-555-2671, **ann**@example.com, call**415-555-2671**", "<b>[phone], **[email], call**[phone]**"),
        ("この注文の09012345678に", "この注文の[phone]に"),
        ("_415-555-2671_ or ann\\_lee@example.com", "_[phone]_ or [email]"),
        ("Call me on 4155550134", "Call me on [phone]"),
        ("TEL03-1234-5678", "TEL[phone]"),
        ("Tel.03-1234-5678", "Tel.[phone]"),
        ("携帯-090-1234-5678", "携帯-[phone]"),
        ("My zip code is 94103.", "My zip code is [postal code]."),
        ("Austin, TX 78701-1234", "Austin, TX [postal code]"),
        ("〒1000001東京都", "〒[postal code]東京都"),
        ("4242 4242 4242 4242 12/29", "[card] 12/29"),
        ("Card 4222 2222 2222 2, or 4222222222222", "Card [card], or [card]"),
        ("501800000009 or 180000000000002", "[card] or [card]"),
        ("カード番号は123456789015です", "カード番号は[card]です"),
        ("Parcel 123456789015, barcode 4901234567897", "Parcel 123456789015, barcode 4901234567897"),
        ("2027 4242 4242 4242 4242", "2027 [card]"),
        ("090-1234-5678 080-1234-5678", "[phone] [phone]"),
        ("03-1234-5678 9時から", "[phone] 9時から"),
        ("a@b.example,c@d.example", "[email],[email]"),
    ],
)
def test_neighbouring_words(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "KL-1042, ORD-123-4567, #12345, order number 0312345678 and 注文番号：123-4567",
        "My phone order number is 4155552671, tracking no. 4111111111111111, order number is 1234567890123",
        "order 112-1234567-1234567, parcel 1234-5678-9012, 4242424242424241, ISBN 978-4-06-519981-0",
        "2027-03-06, 03/06/2027, 06.03.2027 10:30, 03-06-2027 14:00, 20270306, 2027年3月6日, 09:00-17:00",
        "$1,550.00, 1234567円, ¥10000, 500-1000円, 250-1000 g, 12345 points, +15% or +1200",
        "v1.2.3, 192.168.100.1234, 3.14159265358, @kettle, 2@5.00, A4 2GB",
    ],
)
def test_order_numbers_dates_and_prices_stay(text):
    assert mask(text) == text


@pytest.mark.parametrize("region", ["US", "JP", "GB", "FR", "CA"])
def test_example_numbers_of_libphonenumber_in_each_format(region):
    for kind in (phonenumbers.PhoneNumberType.FIXED_LINE, phonenumbers.PhoneNumberType.MOBILE):
        number = phonenumbers.example_number_for_type(region, kind)
        for form in range(3):
            assert mask(f"Try {phonenumbers.format_number(number, form)} now") == "Try [phone] now"


def test_the_allow_list_holds_however_a_value_is_written():
    allow = ["03-1234-5678", "@shop.example", "〒100-0001", "(800) 555-0134"]
    public = "+81 3 1234 5678, ０３（１２３４）５６７８, Help@Shop.example, 100-0001, 1-800-555-0134"
    assert mask(public, allow=allow) == public
    others = "03-1234-5679 a@myshop.example a@shop.example.net 110-0001"
    assert mask(others, allow=allow) == "[phone] [email] [email] [postal code]"


def test_real_bank_questions_hold_none(shared):
    files = list((shared / "realdata/banking77").glob("*.csv"))
    texts = [row["text"] for path in files for row in csv.DictReader(path.read_text("utf-8").splitlines())]
    assert len(texts) == 13_083
    assert not [text for text in texts if find(text)]


@given(st.lists(st.sampled_from([*chain(*PERSONAL.values()), *"0 1-+(@.a、", "order "])).map("".join))
def test_finds_never_overlap(text):
    found = find(text)
    assert all(one.end <= two.start for one, two in pairwise(found))
