"""The console as a hurried user works it: with Back and reload, double clicks, two tabs, typing mistakes and a phone.

All share one server on Postgres and Redis, which holds the release's models and leaves jobs to a separate worker.
"""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from playwright.sync_api import expect

from penchant.api.browser import STATIC
from penchant.console.rendering import url
from penchant.domain.jobs import JobRequest
from penchant.operations import drift, keys, models, segments, site
from penchant.operations.jobs import control, uploads
from penchant.operations.jobs.worker import Worker
from penchant.storage.orders import orders
from penchant_models.simulated.bookings import simulate_bookings
from tests.app.console.setting import run_job_here, serving_the_release
from tests.browser import faults, open_tab, press, settled
from tests.shop import audience

LONG, PARTIES = audience("long", "trip_length", ">", 9), audience("parties", "party_size", ">", 2)
USUAL = {"name": "usual", "content": {"headline": "Welcome"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory, postgres, redis_server):
    with redis_server.client() as client:
        client.flushall()
    stores = {"database_url": postgres.new_database(), "redis_url": redis_server.url()}
    with serving_the_release(tmp_path_factory.mktemp("trust"), **stores) as running:
        yield running
    postgres.drop(stores["database_url"])


@pytest.fixture
def admin(server):
    return server.installation


def upload(admin, frame, name="data.csv"):
    return uploads.save(admin, name, io.BytesIO(frame.write_csv().encode())).id


def leave_and_return(tab):
    tab.goto(url("jobs"))
    tab.go_back()


def hold(tab, pattern):
    """Keeps back the requests to these addresses, and gives the list of them."""
    held = []
    tab.route(pattern, lambda route: held.append(route))
    return held


def is_page(request):
    return request.is_navigation_request()


def alert(tab):
    return expect(tab.get_by_role("alert"))


def status(tab):
    return expect(tab.locator("#messages"))


# What is on screen is what is saved.


def test_added_and_moved_experiences_keep_their_own_values_through_back_forward_and_reload(tab, admin, shop):
    first = {"name": "first", "audience": "long", "content": {"headline": "Stay on"}}
    shop.site([LONG, PARTIES], [{"name": "top", "experiences": [first, USUAL]}])
    tab.goto(url("placements", "top", "edit"))
    press(tab, "+ Add an experience for an audience")
    tab.keyboard.type("VIP 50% off")
    added = tab.locator(".part").nth(1)
    added.get_by_label("Audience").select_option("parties")
    added.get_by_label("Field", exact=True).fill("headline")
    added.get_by_label("Text", exact=True).fill("50% off")
    added.get_by_label("Move up").click()

    shop.site([audience("made-meanwhile", "party_size", ">", 5)])
    leave_and_return(tab)
    tab.go_forward()
    tab.go_back()
    tab.reload()
    expect(tab.get_by_label("Audience").first).to_contain_text("made-meanwhile")
    press(tab, "Save and go live")
    status(tab).to_contain_text("Saved")
    assert [(e.name, e.audience, e.content["headline"]) for e in site.placement(admin, "top").experiences] == [
        ("VIP 50% off", "parties", "50% off"),
        ("first", "long", "Stay on"),
        ("usual", None, "Welcome"),
    ]


def test_a_draft_covers_nobody_elses_change_and_does_not_outlive_cancel(tab, shop):
    shop.site(placements=[{"name": "side", "experiences": [USUAL]}])
    tab.goto(url("placements", "side", "edit"))
    text = tab.get_by_label("Text", exact=True)
    text.fill("Abandoned")
    tab.get_by_role("link", name="Cancel").click()
    tab.get_by_role("link", name="Edit", exact=True).click()
    expect(text).to_have_value("Welcome")

    text.fill("Mine")
    shop.site(placements=[{"name": "side", "experiences": [USUAL | {"content": {"headline": "Theirs"}}]}])
    press(tab, "Save and go live")
    alert(tab).to_contain_text("The placement side has changed since you opened it")
    tab.reload()
    expect(text).to_have_value("Theirs")


def test_after_back_the_playground_decides_for_the_visitor_that_it_shows(tab):
    tab.goto(url("playground", placement="summary"))
    typical = settled(tab).locator("#decision .stats").inner_text()
    tab.get_by_label("party_size").fill("5")
    tab.get_by_label("trip_length").fill("14")
    typed = settled(tab).locator("#decision .stats").inner_text()
    leave_and_return(tab)
    expect(tab.get_by_label("party_size")).to_have_value("5")
    assert settled(tab).locator("#decision .stats").inner_text() == typed != typical


def test_the_training_form_outlives_reading_again_signing_in_again_and_its_job(tab, admin, server):
    data = upload(admin, simulate_bookings(300), "bookings.csv")
    tab.goto(url("start", data))
    outcome, name = tab.get_by_label("Outcome", exact=True), tab.get_by_label("Name of the model")
    outcome.select_option("cab")
    tab.get_by_role("checkbox", name="trip_length").check()
    name.fill("trial")
    tab.get_by_label("Go live").uncheck()
    tab.get_by_text("Use only some rows").click()
    tab.get_by_label("Date order").select_option("dmy")
    press(tab, "Read it again")
    tab.wait_for_url("**date_order=dmy*")
    expect(name).to_have_value("trial")

    tab.context.clear_cookies()
    tab.reload()
    tab.locator("[name=key]").fill(server.key("admin").key)
    tab.keyboard.press("Enter")
    expect(name).to_have_value("trial")
    jobs_before = len(control.latest(admin))
    tab.get_by_role("button", name="Train the model").dblclick()
    tab.wait_for_url("**/jobs/*")
    job, *earlier = control.latest(admin)
    assert (job.request.name, job.request.promote, job.request.reading.date_order) == ("trial", False, "dmy")
    assert "trip_length" not in job.request.options["drop"]
    assert len(earlier) == jobs_before
    tab.go_back()
    expect(outcome).to_have_value("cab")

    tab.goto(url("start"))
    tab.get_by_role("row", name="bookings.csv").get_by_text("Delete").click()
    alert(tab).to_contain_text(f"Job {job.id} still needs bookings.csv")
    assert tab.questions == ["Delete bookings.csv? Models trained on it stay."]

    control.cancel(admin, job.id)
    tab.goto(url("jobs", job.id))
    tab.get_by_role("link", name="Change and train again").click()
    expect(name).to_have_value("trial")
    outcome.select_option("hotel")
    expect(name).to_have_value("")

    tab.get_by_text("More settings").click()
    tab.get_by_label("Depth").fill("deep")
    press(tab, "Train the model")
    alert(tab).to_have_text("“Depth” must be a whole number.")


def test_signing_in_again_in_another_tab_lets_a_form_be_sent_as_it_is(tab, admin, server):
    tab.goto(url("placements", "new"))
    tab.get_by_label("Name", exact=False).first.fill("late")
    tab.context.clear_cookies()
    press(tab, "Create the placement")
    alert(tab).to_contain_text("no longer signed in")
    with tab.context.new_page() as other:
        other.goto(url("jobs"))
        other.locator("[name=key]").fill(server.key("admin").key)
        other.keyboard.press("Enter")
        other.wait_for_url("**/console/jobs")
    press(tab, "Create the placement")
    status(tab).to_contain_text("The placement is live")


def test_saving_during_a_search_stores_its_rule_and_an_edit_keeps_the_reach(tab, admin):
    tab.goto(url("audiences", model="hotel"))
    settled(tab).get_by_label("Name", exact=True).fill("forty")
    searches = hold(tab, "**/find?*")
    with tab.expect_request("**/find?*"):
        tab.get_by_role("slider").fill("40")
        press(tab, "Save audience")
    tab.wait_for_timeout(100)
    [search] = searches
    search.continue_()
    status(tab).to_contain_text("Saved the audience forty")
    tab.unroute("**/find?*")
    reach = float(settled(tab).locator(".stats dd").first.inner_text().rstrip("%"))
    assert reach == pytest.approx(40, abs=10)

    tab.get_by_role("link", name="Edit the rule").click()
    settled(tab).get_by_text("Keep features out").click()
    with tab.expect_request("**/find?*") as search:
        tab.get_by_role("checkbox", name="route").check()
    assert int(re.search(r"percent=(\d+)", search.value.url)[1]) == pytest.approx(reach, abs=0.55)


# An action happens once, and to what the user saw.


def test_a_double_click_or_a_lost_reply_makes_one_key(tab, admin):
    def made(name):
        return sum(key.name == name for key in keys.every(admin))

    tab.goto(url("keys"))
    tab.get_by_label("What it is for").fill("clicked-twice")
    tab.get_by_role("button", name="Create the key").dblclick(delay=60)
    expect(tab.locator("#keys pre")).to_be_visible()
    assert made("clicked-twice") == 1

    tab.get_by_label("What it is for").fill("unanswered")
    tab.route("**/console/keys", lambda route: (route.fetch(), route.abort()), times=1)
    press(tab, "Create the key")
    alert(tab).to_contain_text("did not answer")
    press(tab, "Create the key")
    alert(tab).to_contain_text("done already, and was not repeated: create server key unanswered")
    assert made("unanswered") == 1


def test_rotating_twice_keeps_each_secrets_grace_and_the_page_and_the_log_name_the_key(tab, admin, server):
    secrets = [(key := server.key("server", name="back-end")).key]
    tab.goto(url("keys"))
    row = tab.get_by_role("row", name="back-end")
    for _ in range(2):
        row.get_by_text("Rotate", exact=True).click()
        secrets.append(settled(tab).locator("#keys pre").inner_text())
    expect(row).to_contain_text("works until")
    server.catch_up()
    assert len(set(secrets)) == 3
    for secret in secrets:
        server.decide(server.client(secret))

    keys.rotate(admin, key.id, keys.Rotation())
    row.get_by_text("Revoke").click()
    alert(tab).to_contain_text(f"The key back-end ({key.id}) has changed")
    tab.reload()
    assert secrets[-1] not in tab.content()
    row.get_by_text("Revoke").click()
    status(tab).to_contain_text("is revoked")
    assert all(f"back-end ({key.id})" in question for question in tab.questions)
    server.catch_up()
    for secret in secrets:
        server.decide(server.client(secret), status=401)
    tab.goto(url("live", "changes"))
    expect(tab.get_by_role("row").nth(1)).to_contain_text(re.compile(rf"revoke key\s*back-end \({key.id}\)"))


def test_a_replaced_secret_gets_no_new_one_and_the_last_admin_key_is_warned_of(tab, admin, server):
    own = keys.every(admin)[-1]
    for key in keys.every(admin):
        if key.role == "admin" and key != own:
            keys.revoke(admin, key.id)
    tab.goto(url("keys"))
    row = tab.get_by_role("row", name=own.id)
    expect(row.locator("form").last).to_have_attribute("data-confirm", re.compile("signed out.*last admin key"))
    row.get_by_text("Rotate", exact=True).click()
    second = settled(tab).locator("#keys pre").inner_text()
    row.get_by_text("Rotate", exact=True).click()
    alert(tab).to_contain_text("Only the new one can")

    api = server.client(second, "/v1/admin")
    assert [api.post(f"/keys/{own.id}/rotate").status_code for _ in range(2)] == [200, 403]
    assert [api.post("/keys", json={"role": "admin"}).status_code, api.get("/keys").status_code] == [403, 200]


def test_a_stale_form_neither_overwrites_an_audience_nor_revives_it(tab, admin, shop):
    shop.site([audience("shared", "trip_length", ">", 3)])
    tab.goto(url("audiences", audience="shared"))
    tab.get_by_label("Value", exact=True).fill("4")
    shop.site([audience("shared", "trip_length", ">", 5)])
    press(tab, "Save audience")
    alert(tab).to_contain_text("The audience shared has changed")
    assert site.audience(admin, "shared").rule.conditions[0].value == 5
    site.delete_audience(admin, "shared")
    press(tab, "Save audience")
    alert(tab).to_contain_text("was deleted after you opened it")
    assert "shared" not in [each.name for each in site.current(admin).audiences]


@pytest.mark.parametrize(
    ("path", "bodies"),
    [
        ("/audiences/api", [audience("api", "trip_length", ">", days) for days in range(6)]),
        ("/placements/api", [{"experiences": [USUAL], "holdback": share / 10} for share in range(6)]),
    ],
)
def test_of_those_who_change_one_copy_through_the_api_one_wins(server, path, bodies):
    api, (first, *others) = server.client(server.key("admin").key, "/v1/admin"), bodies
    made = api.put(path, json=first, headers={"If-None-Match": "*"}).raise_for_status()
    assert api.put(path, json=first, headers={"If-None-Match": "*"}).status_code == 412
    seen = {"If-Match": api.get(path).headers["etag"]}
    assert seen["If-Match"] == made.headers["etag"]
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda body: api.put(path, json=body, headers=seen), others))
    assert sorted(reply.status_code for reply in replies) == [200, 412, 412, 412, 412]
    assert api.delete(path, headers=seen).status_code == 412
    api.delete(path, headers={"If-Match": api.get(path).headers["etag"]}).raise_for_status()
    assert api.put(path, json=first, headers={"If-Match": "*"}).status_code == 412


def test_requests_with_one_idempotency_key_start_one_job(admin, server):
    api = server.client(server.key("admin").key, "/v1/admin", **{"Idempotency-Key": "nightly"})
    body = {"kind": "baskets", "data": upload(admin, pl.DataFrame({"order": [1], "item": ["a"]}))}
    assert api.post("/jobs", json=body | {"options": {"min_support": -1}}).status_code == 422
    with ThreadPoolExecutor() as threads:
        replies = sorted(threads.map(lambda _: api.post("/jobs", json=body), range(4)), key=lambda r: r.status_code)
    assert [reply.status_code for reply in replies] == [202, 409, 409, 409]
    assert f"start job {replies[0].json()['id']}: baskets from data.csv" in replies[1].json()["detail"]
    control.cancel(admin, replies[0].json()["id"])


# A page says what is true now, in its own words.


def test_a_job_and_a_rollback_speak_of_the_versions_as_they_stand(tab, admin, server):
    names = ["LUNCH BAG  BLACK SKULL", "JUMBO BAG", "TEA CUP", "SAUCER"]
    lines = pl.DataFrame({"order": [line // 2 for line in range(400)], "item": names * 100})
    request = JobRequest(kind="baskets", data=upload(admin, lines), name="pairs")
    first = control.start(admin, request)
    tab.goto(url("jobs", first.id))
    # However long the finished page takes to come, it is asked for once.
    settled(tab)
    pages = []
    tab.route("**/jobs/*", lambda route: pages.append(route) if is_page(route.request) else route.fallback())
    with tab.expect_request(is_page):
        Worker(admin).run_ready()
    tab.wait_for_timeout(1200)
    [page] = pages
    page.continue_()
    expect(tab.locator(".verdict h2")).to_have_text("pairs version 1 is live")

    second = run_job_here(admin, control.start(admin, request).id)
    tab.goto(url("models", "pairs", "versions"))
    api = server.client(server.key("admin").key, "/v1/admin")
    seen = {"If-Match": api.get("/models/pairs").headers["etag"]}
    run_job_here(admin, control.start(admin, request).id)
    press(tab, "Roll back to version 1")
    alert(tab).to_contain_text("The model pairs has changed")
    assert api.post("/models/pairs/rollback", headers=seen).status_code == 412
    assert models.stored(admin, "pairs").version.version == 3
    tab.unroute("**/jobs/*")
    tab.goto(url("jobs", second.id))
    expect(tab.locator(".verdict h2")).to_have_text("pairs version 2 is no longer live")

    for search in ("LUNCH BAG BLACK SKULL", "skull lunch"):
        found = api.get("/models/pairs/rules", params={"search": search}).json()
        assert found["total"] == 2
    assert api.get("/models/pairs/rules", params={"item": "lunch bag black skull"}).json()["total"] == 2
    for address, name in (("report", "pairs-v3.html"), ("tables/rules.csv?version=1", "pairs-v1-rules.csv")):
        assert name in tab.request.get(f"/console/models/pairs/{address}").headers["content-disposition"]

    models.delete(admin, "pairs")
    tab.reload()
    expect(tab.locator(".verdict h2")).to_have_text("pairs version 2 has since been deleted")
    assert tab.locator("main a[href*='models/pairs']").count() == 0


def test_drift_keeps_a_check_and_segments_go_by_their_titles(tab, admin):
    first, *_ = segments.of_model(admin, "hotel")
    segments.rename(admin, "hotel", first.name, segments.Retitling(title="Our guests"))
    tab.goto(url("live", "drift"))
    asked_at = admin.now()
    press(settled(tab), "Check now")
    status(tab).to_contain_text("Checked hotel")
    [report] = drift.latest(admin)
    assert report.checked_at > asked_at
    results = tab.request.get(url("live", "results", by="segment", days=3000)).text()
    assert "Our guests" in results
    assert first.name not in results


def test_a_refusal_names_the_forms_own_controls_in_their_units(tab, shop):
    shop.site(placements=[{"name": "priced", "experiences": [USUAL | {"offers": {"min_price": 9}}]}])
    tab.goto(url("placements", "priced", "edit"))
    tab.get_by_label("Highest price").fill("1")
    press(tab, "Save and go live")
    alert(tab).to_have_text("In the experience 'usual': “Lowest price” 9 is above “Highest price” 1.")
    tab.get_by_label("Highest price").fill("")
    tab.get_by_label("Held back").evaluate("field => { field.max = ''; field.value = 60; }")
    press(tab, "Save and go live")
    alert(tab).to_have_text(re.compile(r"^“Held back.* \(%\)” must be at most 50%\.$"))


def test_items_and_categories_are_offered_and_a_misspelt_one_is_pointed_out(tab, admin, shop):
    shop.items(sku17={"name": "LUNCH BAG  BLACK SKULL", "category": "Kitchen"})
    offers = {"pinned": ["hotel"], "categories": ["Kitchen"]}
    shop.site(placements=[{"name": "typed", "experiences": [USUAL | {"offers": offers}]}])
    tab.goto(url("placements", "typed", "edit"))
    item = tab.get_by_label("Item", exact=True)
    item.fill("skull lun")
    expect(tab.locator("#items option")).to_have_attribute("value", "sku17")
    item.fill("lunch bag black skull")
    tab.get_by_label("Category", exact=True).fill("Kitchn")
    press(tab, "Save and go live")
    status(tab).to_contain_text("“Kitchn” is not a known category. Did you mean Kitchen?")
    assert site.placement(admin, "typed").experiences[0].offers.pinned == ("sku17",)

    shop.site([audience("spelt", "route", "in", ["LHR-JFK"])])
    tab.goto(url("audiences", audience="spelt"))
    tab.get_by_label("Value", exact=True).fill("LHR-JKF")
    expect(tab.locator("#measured")).to_contain_text("“LHR-JKF” is not a known value of route. Did you mean LHR-JFK")
    tab.get_by_label("Feature", exact=True).select_option("cart.items")
    tab.get_by_label("Value", exact=True).fill("lunch bag black skull, hotel")
    press(tab, "Save audience")
    status(tab).to_have_text("Saved the audience spelt.")
    assert site.audience(admin, "spelt").rule.conditions[0].listed == ("sku17", "hotel")


def test_the_playground_says_what_it_does_not_know_and_why_each_experience_was_passed_over(server, console, shop):
    experiences = [{"name": name, "audience": name} for name in ("long", "parties")]
    shop.site([LONG, PARTIES], [{"name": "why", "experiences": [*experiences, USUAL], "holdback": 0.5}])

    def decided(visitor):
        typed = {"feature": ["party_size", "route"], "value": ["4", "LHR-JKF"], "kind": ["number", "category"]}
        fields = {"placement": "why", "visitor_id": visitor, "cart": ["second BAG", "bag"], **typed}
        return console.post("/playground", data=fields).raise_for_status().text

    pages = {"Held back:" in page: page for page in map(decided, "abcdefgh")}
    for page in pages.values():
        assert "“LHR-JKF” is not a known value of route. Did you mean LHR-JFK" in page
        assert "No item has the id “bag”. Did you mean" in page
        assert "No item has the id “second" not in page
        assert "<dt>long</dt><dd>The visitor is not in long." in page
    assert "<dt>usual</dt><dd>An earlier experience was chosen." in pages[False]
    assert re.search("<dt>parties</dt><dd>[^<]*holdback", pages[True])


def test_the_booking_page_books_what_it_shows(browser, server, shop):
    shop.site(placements=[{"name": "flight-summary", "experiences": [USUAL | {"offers": {}}]}])
    key = server.key("browser", origin=[server.url]).key
    page = (STATIC / "booking.html").read_text("utf-8").replace("BROWSER_KEY", key)
    server.catch_up()
    with open_tab(browser, server.url) as tab:
        tab.route("**/demo", lambda route: route.fulfill(body=page, content_type="text/html"))
        tab.goto("/demo")
        tab.get_by_label("Flight").select_option("LHR-JFK")
        tab.get_by_label("Remember this visit").check()
        tab.get_by_label("Travellers").fill("12")
        alert(tab).to_have_text("Travellers must be a whole number from 1 to 9.")
        expect(tab.get_by_role("button", name="Book")).to_be_disabled()
        expect(tab.locator("#total")).not_to_contain_text("£")
        tab.get_by_label("Travellers").fill("2")
        tab.locator("#offers button").first.dblclick(delay=150)
        expect(tab.locator("#bill button")).to_have_count(1)

        tab.goto("/healthz")
        tab.go_back()
        expect(tab.get_by_label("Flight")).to_have_value("LHR-JFK")
        expect(tab.get_by_label("Remember this visit")).to_be_checked()
        tab.locator("#bill button").click()
        expect(tab.locator("#total")).to_contain_text("£924")
        assert faults(tab) == []
        tab.get_by_role("button", name="Book").dblclick(delay=150)
        expect(tab.locator("#booked")).to_contain_text("Penchant recorded order")
        assert tab.errors == []
    assert [order.revenue for order in server.rows(orders)].count(924) == 1


def test_a_placement_can_be_made_by_keyboard_alone(tab, admin, shop):
    def tab_to(control):
        for _ in range(60):
            tab.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {control}")

    shop.site([LONG])
    tab.goto(url("placements", "new"))
    tab.keyboard.type("by-keys")
    tab_to(tab.get_by_role("button", name="+ Add an experience"))
    tab.keyboard.press("Enter")
    tab.keyboard.type("stayers")
    tab_to(tab.get_by_label("Audience").first)
    tab.keyboard.type("long")
    tab.keyboard.press("Shift+Tab")
    tab.keyboard.press("Enter")
    status(tab).to_contain_text("The placement is live")
    assert [each.audience for each in site.placement(admin, "by-keys").experiences] == ["long", None]


def test_pages_fit_a_phone_and_axe_finds_nothing_serious(tab, admin):
    data = upload(admin, simulate_bookings(300))
    job = control.cancel(admin, control.start(admin, JobRequest(kind="baskets", data=data)).id)
    tab.set_viewport_size({"width": 375, "height": 700})
    found = {}
    for path in (
        *("start", f"start/{data}", "models", "models/hotel", "models/hotel/versions", "models/baskets", "audiences"),
        *("placements/summary/edit", "placements/summary/overview", "playground", "live?days=90", "live/changes"),
        *("jobs", f"jobs/{job.id}", "keys", "overview", "catalogue", "connections", "connections/webhooks"),
        *("customers/person?id=customer-0000003", "schedules/new"),
    ):
        tab.goto(f"/console/{path}")
        settled(tab).evaluate("document.querySelector('.menu')?.setAttribute('open', '')")
        found[path] = faults(tab)
    assert not any(found.values()), "\n".join(f"{path}: {found[path]}" for path in found if found[path])
