"""A webhook's life in the console, against a real receiver."""

from playwright.sync_api import expect
from standardwebhooks import Webhook

from penchant.storage.webhooks.outbox import Announcement, announce_all
from tests.browser import press, settled, signed_in_tab
from tests.services import wait_until


def test_a_webhook_is_made_tried_rotated_followed_and_deleted(browser, server, installation, receiver):
    with signed_in_tab(browser, server) as tab:
        tab.goto("/console/connections/webhooks")
        tab.get_by_label("Address to post to").fill(receiver.url)
        tab.get_by_role("button", name="Create the webhook").dblclick()
        first = tab.locator("pre", has_text="whsec_").inner_text()
        tab.get_by_role("link", name=receiver.url).click()
        press(tab, "Rotate the secret")
        second = tab.locator("#answer pre").inner_text()
        press(tab, "Send a test message")
        expect(settled(tab).locator("#answer")).to_contain_text("was delivered")
        [(_, headers, body)] = receiver.got
        assert first != second
        assert Webhook(first).verify(body, headers) == Webhook(second).verify(body, headers)

        with installation.database.write() as connection:
            announce_all(connection, [Announcement("model.live", {"model": "bags"}, installation.now())])
        wait_until(lambda: "1 delivered" in tab.request.get(tab.url).text())
        tab.reload()
        expect(tab.get_by_role("row", name="model.live")).to_contain_text("Delivered")
        press(tab, "Delete")
        tab.wait_for_url("**/webhooks")
        assert receiver.url not in tab.content()
        assert [receiver.url in question for question in tab.questions] == [True, True]
