"""Drafting an experiment in the browser, as a hurried marketer would."""

from playwright.sync_api import expect

from penchant.domain.experiments import Design
from penchant.operations import site
from penchant.operations.experiments import lifecycle
from penchant.operations.experiments.lifecycle import Shipping
from tests.shop import audience

USUAL = {"headline": "Anything else?", "sizes": [1, 2]}
VIP = {"name": "vip", "audience": "vip", "content": {"headline": "Lounge"}, "offers": {}}
PLACEMENTS = [
    {"name": "banner", "experiences": [{"name": "usual", "content": {"text": "Hello"}}]},
    {"name": "extras", "experiences": [VIP, {"name": "usual", "content": USUAL}]},
]


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def test_a_draft_is_what_was_on_screen_and_its_winner_is_edited_in_the_placement(tab, server, shop):
    installation = server.installation
    shop.site([audience("vip", "tier", ">", 1), audience("long", "stay", ">", 6)], PLACEMENTS)
    tab.goto("/console/experiments/new?audience=long&mde=0.2&daily_visitors=2000")
    tab.get_by_label("Name", exact=True).fill("bags")
    tab.get_by_role("combobox", name="Placement").select_option("extras")
    tab.locator(".part").last.get_by_label("Replace the offers").check()

    tab.get_by_label("Standard deviation").fill("31")
    tab.get_by_label("Today's rate").fill("150")
    tab.get_by_label("Today's rate").press("Enter")
    expect(tab.locator("#plan")).to_contain_text("“Today's rate (%)” must be less than 100%")
    tab.get_by_label("Today's rate").fill("5")
    tab.get_by_role("combobox", name="Audience").select_option("")
    tab.get_by_label("Today's rate").press("Enter")
    expect(tab.locator("#plan")).to_contain_text("6.00%")
    expect(tab.locator("#plan")).to_contain_text("leaves out “Standard deviation”")
    assert lifecycle.every(installation) == []

    tab.get_by_role("combobox", name="Audience").select_option("long")
    tab.get_by_label("Personal").check()
    tab.get_by_label("Wait for an outcome").fill("2")
    tab.get_by_label("Guardrail").fill("refund")
    press(tab, "+ Add an arm")
    tab.keyboard.type("words")
    added = tab.locator(".part").last
    added.get_by_label("Cost per visitor").fill("0.5")
    added.get_by_label("Replace the content").check()
    added.get_by_label("Text", exact=True).first.fill("Add a bag")
    tab.reload()
    press(tab, "Save the draft")
    expect(tab.get_by_role("status")).to_contain_text("The draft is saved")
    draft = lifecycle.get(installation, "bags")
    assert (draft.allocation, draft.window_hours, draft.guard) == ("personal", 2, "refund")
    assert [(arm.content, arm.offers is not None, arm.cost) for arm in draft.arms] == [
        (None, False, 0),
        (None, True, 0),
        (USUAL | {"headline": "Add a bag"}, False, 0.5),
    ]

    tab.goto("/console/experiments/bags/edit")
    lifecycle.delete(installation, "bags")
    press(tab, "Save the draft")
    expect(tab.get_by_role("alert")).to_contain_text("was deleted after you opened it")
    assert lifecycle.every(installation) == []

    lifecycle.start(
        installation, lifecycle.save(installation, Design(**draft.model_dump(include=set(Design.model_fields)))).name
    )
    lifecycle.ship(installation, "bags", Shipping(arm="words"))
    shipped = site.placement(installation, "extras")
    assert [one.conditions for one in shipped.experiences] == [("vip", "long"), ("vip",), ("long",), ()]
    tab.goto("/console/placements/extras/edit")
    press(tab, "Save and go live")
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    assert site.placement(installation, "extras") == shipped
