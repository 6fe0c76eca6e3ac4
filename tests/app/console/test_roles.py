"""Editors and viewers, on every route of the admin API and the console, in an installation that has people in it."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest

from penchant.api.admin.rights import RIGHTS as API
from penchant.console.app import PAGES
from penchant.console.rights import RIGHTS as CONSOLE
from tests.app.console.setting import run_job_here
from tests.browser import signed_in_client

FOR_ADMINS = re.compile(
    r"/(keys|webhooks|connections|customers?|visitors|visits|values|prospects|offers|breakdown|void|log|changes)\b"
    r"|/target/(profiles|push)|^PATCH .*/currency|/tables/"
)
"""Every other route must be granted to editors or viewers, in `api/admin/rights.py` or `console/rights.py`."""
ONLY_ASK = re.compile(r"/(preview|playground|measure|plan|projection|sign-out)$")
"""The POST routes that change nothing."""
NAMES = {"audiences": "valued", "placements": "summary", "experiments": "pay-later", "items": "cab", "jobs": "1"}
CUSTOMER = "customer-0000003"
SLOW = re.compile(r"/(report$|tables/|measured$|audit/)")


def routes(server):
    """Each method and path, with a name that exists for each parameter."""
    paths = server.app.api.openapi()["paths"]
    found = [(method.upper(), path) for path in paths for method in paths[path] if path.startswith("/v1/admin")]
    pages = [route for pages in PAGES for route in pages.router.routes]
    found += [(method, f"/console{route.path}") for route in pages for method in route.methods]
    return [
        (method, re.sub(r"(?<=/)([\w-]*)/\{.*?\}", lambda at: f"{at[1]}/{NAMES.get(at[1], 'hotel')}", path))
        for method, path in found
        if not path.startswith(("/console/static", "/console/sign-in"))
    ]


def roles_for(method, path):
    return (API if path.startswith("/v1") else CONSOLE).roles_for(method, path)


@pytest.fixture(scope="module")
def staff(released_server):
    """For each role, a client that is signed in to the console and also sends its key to the API."""
    clients = {}
    for role in ("admin", "editor", "viewer"):
        key = released_server.key(role, name=role).key
        clients[role] = signed_in_client(released_server, key)
        clients[role].base_url = released_server.url
        clients[role].headers["Authorization"] = f"Bearer {key}"
    return clients


def test_each_route_is_granted_or_else_is_about_keys_webhooks_or_people(released_server):
    every = routes(released_server)
    ungranted = {f"{method} {path}" for method, path in every if roles_for(method, path) == ("admin",)}
    assert ungranted == set(filter(FOR_ADMINS.search, map(" ".join, every)))
    for_viewers = [path for method, path in every if method != "GET" and "viewer" in roles_for(method, path)]
    assert [path for path in for_viewers if not ONLY_ASK.search(path)] == []
    assert roles_for("GET", "/v1/admin/models/hotel/brand-new") == roles_for("GET", "/console/new") == ("admin",)


@pytest.mark.parametrize("role", ["editor", "viewer"])
def test_the_server_refuses_each_route_that_a_role_lacks(released_server, staff, role):
    lacked = [route for route in routes(released_server) if role not in roles_for(*route)]
    lacked += [("POST", "/v1/decide"), ("POST", "/v1/events"), ("POST", "/v1/webhooks/aep"), ("GET", "/metrics")]
    lacked += [("GET", f"/target/{staff[role].headers['Authorization'].split()[1]}/rules.json")]
    lacked += [("GET", f"/console/models/{table}.csv") for table in ("clv/tables/values", "recommender/tables/offers")]
    assert [route for route in lacked if staff[role].request(*route).status_code != 403] == []


def test_no_answer_that_an_editor_may_read_names_a_customer_or_a_key(released_server, staff):
    paths = [
        path for method, path in routes(released_server) if method == "GET" and "editor" in roles_for(method, path)
    ]
    paths = [path for path in paths if path.startswith("/v1") and path.count("/") < 6]
    paths += [f"/v1/admin/models/{name}{part}" for name in ("clv", "recommender") for part in ("", "/report")]
    replies = {path: staff["editor"].get(path) for path in paths}
    assert [path for path, reply in replies.items() if reply.status_code == 403] == []
    assert [path for path, reply in replies.items() if re.search(r"customer-\d|penchant_\w+_", reply.text)] == []
    assert CUSTOMER in staff["admin"].get(f"/v1/admin/models/clv/values/{CUSTOMER}").text


def test_only_an_admin_previews_a_real_person(staff):
    def status(role, **asked):
        return staff[role].post("/v1/admin/preview", json={"placement": "summary", **asked}).status_code

    assert status("viewer", visitor_id="typed") == status("admin", customer_id=CUSTOMER) == 200
    assert status("editor", customer_id=CUSTOMER) == status("viewer", session_id="s") == 403
    assert staff["editor"].post("/console/playground", data={"customer_id": CUSTOMER}).status_code == 403
    assert staff["editor"].get("/console/playground", params={"decision": "any"}).status_code == 403


def test_an_editor_imports_items_but_not_people_and_sees_only_values_that_many_rows_share(staff):
    rows = "email,country\n" + "".join(f"{number}@shop.example,France\n" for number in range(40))
    upload = staff["editor"].post("/v1/admin/uploads", files={"file": ("people.csv", rows)}).json()["id"]

    def samples(role, **reading):
        columns = staff[role].get(f"/v1/admin/uploads/{upload}/columns", params=reading).json()["columns"]
        return [column["samples"][:1] for column in columns]

    assert samples("admin") == [["0@shop.example"], ["France"]]
    assert samples("editor") == [[], ["France"]]
    assert samples("editor", where="country = France") == [[], []]
    started = {
        kind: staff["editor"].post("/v1/admin/jobs", json={"kind": kind, "data": upload}).status_code
        for kind in ("customers", "orders", "items")
    }
    assert started == {"customers": 403, "orders": 403, "items": 202}

    staff["admin"].post("/v1/admin/jobs", json={"kind": "customers", "data": upload}).raise_for_status()
    assert staff["editor"].post("/v1/admin/jobs", json={"kind": "items", "data": upload}).status_code == 403
    assert staff["editor"].get(f"/v1/admin/uploads/{upload}/columns").status_code == 403
    assert [upload in staff[role].get("/v1/admin/uploads").text for role in ("admin", "editor")] == [True, False]


def test_a_refusal_that_quotes_a_row_is_shown_only_to_those_who_may_start_that_job(released_server, staff):
    rows = "customer,date,amount\nbo,2025-01-01,3\nann@shop.example,2025-01-02,4,1 High St\n"
    upload = staff["admin"].post("/v1/admin/uploads", files={"file": ("orders.csv", rows)}).json()["id"]
    assert staff["editor"].post("/v1/admin/jobs", json={"kind": "baskets", "data": upload}).status_code == 403
    assert staff["editor"].delete(f"/v1/admin/uploads/{upload}").status_code == 403
    assert upload not in staff["editor"].get("/v1/admin/uploads").text
    own = staff["editor"].post("/v1/admin/uploads", files={"file": ("orders.csv", rows)}).json()["id"]
    for kind, data, readers in (
        ("orders", own, ["admin"]),
        ("clv", upload, ["admin"]),
        ("clv", own, ["admin", "editor"]),
    ):
        job = staff["admin"].post("/v1/admin/jobs", json={"kind": kind, "data": data}).json()["id"]
        run_job_here(released_server.installation, job)
        assert [role for role in staff if "ann@" in staff[role].get(f"/v1/admin/jobs/{job}").text] == readers
    for path in ("/console/jobs", "/console/overview", "/v1/admin/jobs"):
        assert "ann@" not in staff["viewer"].get(path).raise_for_status().text


class Controls(HTMLParser):
    """The method and address of each link, form and button of a page, and of each part that it loads."""

    def __init__(self, text):
        super().__init__()
        self.found, self._method = set(), "GET"
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._method = given.get("method", "get").upper() if tag == "form" else self._method
        self.found |= {("GET", given[name]) for name in ("href", "data-load") if tag != "link" and name in given}
        method = given.get("formmethod", self._method).upper()
        self.found |= {(f"{method} ", given[name]) for name in ("action", "formaction") if name in given}


@pytest.mark.parametrize("role", ["editor", "viewer"])
def test_no_page_shows_a_control_that_its_reader_may_not_use(staff, role):
    """It follows every link, but downloads nothing. A form's method has a space, so that it is not followed."""
    waiting, seen, refused = ["/console/overview"], set(), set()
    while waiting:
        address = waiting.pop()
        reply = staff[role].get(address, headers={"X-Requested-With": ""}, follow_redirects=True)
        assert reply.status_code == 200, address
        for method, target in Controls(reply.text).found:
            path = unquote(urlsplit(target).path)
            if path.startswith("/console") and role not in roles_for(method.strip(), path):
                refused.add((urlsplit(address).path, method, path))
            elif method == "GET" and path.startswith("/console") and not SLOW.search(path) and path not in seen:
                seen.add(path)
                waiting.append(target)
    assert refused == set()
    assert {"/console/catalogue", "/console/experiments/pay-later/readout", "/console/overview/earnings"} <= seen
