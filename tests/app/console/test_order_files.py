"""The form that starts a training, on files of orders."""

import re

from penchant.operations.jobs import control
from tests.exports import LINES, WHO, ga4, written


def upload(console, text):
    reply = console.post("/start/files", files={"file": ("orders.csv", text)})
    return reply.json()["location"].removeprefix("/console")


def chosen_layout(console, address):
    form = console.get(f"{address}/columns", params={"kind": "baskets"}).text
    return re.search(r'value="(orders|lines|matrix)" selected', form)[1], form


def test_a_bad_line_is_refused_only_a_ragged_file_is_taken_for_lists_and_rows_can_be_chosen(
    console, server, monkeypatch
):
    monkeypatch.setattr("penchant.console.pages.start.apart", lambda work, *given: work(*given))
    layout, form = chosen_layout(console, upload(console, written(LINES, *WHO, "item") + "1,c1,2025-01-01,Tea,green\n"))
    assert (layout, "has 5 cells, but there are 4 columns" in form) == ("orders", True)
    assert chosen_layout(console, upload(console, "tea,pot\njam\ntea,pot,jam\njam,pot,tea,cup\n"))[0] == "lines"

    address, asked = upload(console, ga4()), {"kind": "baskets", "where": "user_id != c1"}
    assert "Kept only the rows where user_id != c1" in console.get(f"{address}/columns", params=asked).text
    console.post(f"{address}/train", params=asked, data={"promote": "on"})
    assert control.get(server.installation, 1).request.reading.where == ("user_id != c1",)
