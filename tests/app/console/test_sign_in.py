import re
from dataclasses import replace
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from penchant.operations import keys, sign_in
from penchant.storage.sign_ins import sign_ins
from tests.browser import open_tab, signed_in_client
from tests.servers import ThreadServer


def test_a_stranger_is_sent_to_sign_in_and_can_change_nothing(server):
    stranger = server.client(base="/console")
    reply = stranger.get("/models/a%3Fb?version=2")
    assert reply.status_code == 303
    assert reply.next_request.url.params["then"] == "/console/models/a%3Fb?version=2"
    assert stranger.post("/models/bags/rollback").status_code == 401
    assert server.client(server.key("admin").key).get("/console/models").status_code == 303


@pytest.mark.parametrize("role", ["server", None])
def test_only_an_admin_key_signs_in(server, role):
    reply = server.client().post("/console/sign-in", data={"key": server.key(role).key if role else "guess"})
    assert reply.status_code == 401
    assert "set-cookie" not in reply.headers


def test_the_cookie_is_hidden_from_scripts_and_from_the_database(server):
    key, client = server.key("admin").key, server.client()
    reply = client.post("/console/sign-in", data={"key": key, "then": "//elsewhere.example/console/"})
    assert reply.json()["location"] == "/console/"
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(reply.headers["set-cookie"].split("; "))
    assert key not in reply.headers["set-cookie"]
    assert client.cookies["penchant_console"] not in str(server.rows(sign_ins))
    behind_tls = client.post("/console/sign-in", data={"key": key}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


def test_a_cookie_works_on_every_server_until_its_key_is_revoked(server, both_storages):
    key = server.key("admin")
    console = signed_in_client(server, key.key)
    with ThreadServer(server.installation) as second:
        assert console.get(f"{second.url}/console/models").status_code == 200
        keys.revoke(server.installation, key.id)
        assert console.get(f"{second.url}/console/models").status_code == 401
    assert console.get("/models").status_code == 401


def test_a_cookie_ends_with_its_time_its_rotated_key_or_a_sign_out(server, console):
    installation, key = server.installation, server.key("admin")

    def works(token, after_hours):
        later = replace(installation, now=lambda: installation.now() + timedelta(hours=after_hours))
        return sign_in.holder(later, token) is not None

    token = sign_in.with_key(installation, key.key)
    assert (works(token, 11), works(token, 13)) == (True, False)
    keys.rotate(installation, key.id, keys.Rotation(grace_hours=2))
    assert (works(token, 1), works(token, 3)) == (True, False)
    token = console.cookies["penchant_console"]
    console.post("/sign-out").raise_for_status()
    assert not works(token, 0)


@pytest.mark.parametrize(
    "headers",
    [
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": b"\xe9"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_change_must_come_from_the_consoles_own_page(console, headers):
    assert console.post("/sign-out", headers=headers).status_code == 403
    assert console.get("/models").status_code == 200


def test_a_link_is_no_cookie_and_works_once(server):
    link = sign_in.with_key(server.installation, server.key("admin").key, "link")
    assert sign_in.holder(server.installation, link) is None
    first, second = server.client(), server.client()
    statuses = [client.post("/console/sign-in", data={"link": link}).status_code for client in (first, second, first)]
    assert statuses == [200, 401, 200]  # the last is signed in already


def test_pages_and_refusals_carry_the_policy(server):
    for reply in (server.client().get(f"/console/{path}") for path in ("sign-in", "models", "static/absent.js")):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert not re.search("unsafe-inline|unsafe-eval|http", policy)


def test_a_person_signs_in_by_keyboard_or_by_link_and_is_told_what_to_do_first(browser, server):
    key = server.key("admin").key
    with open_tab(browser, server.url) as tab:
        fetched = []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto("/console/cross-sell")
        expect(tab.get_by_label("Your key")).to_be_focused()
        tab.keyboard.type("wrong\n")
        expect(tab.get_by_role("alert")).to_contain_text("not an admin, editor or viewer key")
        tab.get_by_label("Your key").fill(key)
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("link", name="Upload a file")).to_have_attribute("href", "/console/start")
        assert tab.url.endswith("/console/cross-sell")

        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("status")).to_have_text("You are signed out.")
        tab.goto("about:blank")
        tab.goto(f"/console/sign-in#{sign_in.with_key(server.installation, key, 'link')}")
        expect(tab.get_by_role("button", name="Sign out")).to_be_visible()
        assert not [address for address in fetched if "plotly" in address or not address.startswith(server.url)]


@pytest.mark.parametrize("path", ["models", "propensity", "audiences", "cross-sell", "lifetime-value"])
def test_an_empty_page_says_what_to_do_next(console, path):
    assert 'href="/console/start">Upload a file' in console.get(f"/{path}").text
