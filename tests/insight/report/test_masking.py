import json
import zipfile

import pytest
from report_tables import NEGATIVE_TEXT, build_test_report

from baobian.insight.report.masking import mask_contacts


@pytest.mark.parametrize(
    "contact",
    [
        *["13800138000", "138-0013-8000", "138 0013 8000", "+86 138 0013 8000", "１３８００１３８０００"],
        *["010-62345678", "(0755) 8234 5678", "400-812-3456", "(415) 555-2671", "415.555.2671", "555-2671"],
        *["+44 20 7946 0958", "020 7946 0958", "06 12 34 56 78", "1-800-555-2671", "+1 (415) 555-2671"],
        *["jo@example.com", "Jo.Lee+shop@mail.example.co.uk", "12345678@qq.com", "jo＠example．com"],
        *["jo [at] example [dot] com", "jo @ example.com"],
    ],
)
def test_mask_contacts_replaces_phone_numbers_and_addresses(contact):
    assert mask_contacts(f"请找{contact}谢谢, or {contact}, 2 times") == "请找***谢谢, or ***, 2 times"


def test_mask_contacts_replaces_local_number_after_a_cue():
    assert mask_contacts("电话：62345678，QQ 123456789") == "电话：***，QQ ***"


@pytest.mark.parametrize(
    "text",
    [
        "bought 2024-01-05 10:30, again 05.01.2024 10:30 and 2019-2020",
        "KFR-72LW/A390-X1, version 26.2.0.1234, 500-1000 yuan, $1234567890",
        "order 112-1234567-1234567 and 订单号 3012345678901234567",
        "I called @support 1000000 times",
        "at the gate on Sunday @ MCO.Keep it up",
    ],
)
def test_mask_contacts_keeps_dates_models_prices_and_order_numbers(text):
    assert mask_contacts(text) == text


@pytest.mark.parametrize("show_contacts", [False, True])
def test_every_format_masks_contacts_and_omits_other_columns(tmp_path, show_contacts):
    rows = [[f"{NEGATIVE_TEXT}，退款 13800138000 jo@example.com", f"secret{index}"] for index in range(40)]
    result = build_test_report(rows, ["review", "address"], show_contacts=show_contacts)
    result.save(tmp_path / "report.xlsx")
    with zipfile.ZipFile(tmp_path / "report.xlsx") as archive:
        workbook_xml = b"".join(map(archive.read, archive.namelist())).decode()
    for output in (json.dumps(result.as_dict()), result.html(), workbook_xml):
        assert ("13800138000" in output, "jo@example" in output, "secret" in output) == (
            show_contacts,
            show_contacts,
            False,
        )
