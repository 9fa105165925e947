import re

import pytest
from looking import HOSTILE, card, overflows, plotted
from playwright.sync_api import expect
from rigs import wait_for

from wattwho.records import ALARM_CAVEAT


@pytest.fixture
def dashboard(visit, served):
    def open_dashboard(place="meters/flat-1", **settings):
        page = visit(f"{served.address}/#token={served.tokens.owner}", **settings)
        page.locator(".meter").first.wait_for()
        page.goto(f"{served.address}/#/{place}")
        return page

    return open_dashboard


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def test_signing_in_and_out(visit, served):
    page = visit(f"{served.address}/")

    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not this site's token.")
    page.goto(f"{served.address}/#token={served.tokens.owner}")
    expect(page.get_by_role("heading", name="Elm Court")).to_be_visible()
    assert served.tokens.owner not in page.url

    page.goto(f"{served.address}/#token=wrong")
    page.wait_for_url(f"{served.address}/#/")
    page.reload()
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_an_open_page_follows_the_home(dashboard, served):
    page = dashboard()
    expect(page.get_by_text("Not watching for chargers.")).to_be_visible()

    served.play(55)

    expect(card(page, "On now").locator(".name").first).to_have_text("heater 1")
    expect(card(page, "On now").locator(".total")).to_have_text(re.compile(r"[12]\.\d\d kW"))
    expect(card(page, "Power").locator(".legend")).to_contain_text("heater 1")
    times, tops, *_ = plotted(card(page, "Power").locator("watt-chart"))
    stored = served.get("power", start=times[0], end=times[-1])
    first_time = next(time for time, total_w in zip(stored["time"], stored["total_w"], strict=True) if total_w)
    assert next(time for time, top in zip(times, tops, strict=True) if top) == pytest.approx(first_time, abs=0.01)
    expect(card(page, "On now")).to_contain_text(re.compile(r"Wh today · €0\.0\d"))
    expect(page.get_by_text("Not watching for chargers.")).to_be_hidden()

    card(page, "Latest events").get_by_text("compressor 1").click()
    expect(page.locator(".detail .name")).to_have_text("compressor 1")
    expect(page.locator(".detail canvas")).to_have_count(3)

    page.get_by_role("link", name="Energy").click()
    press(page, "Year")
    assert len(plotted(card(page, "Energy by week").locator("watt-chart"))[0]) == 52

    served.stop_listening()
    expect(page.get_by_text("Not connected.")).to_be_visible()


def test_an_alarm_is_shown_acknowledged_and_disputed(dashboard, served):
    page = dashboard()
    served.play(30)

    banner = page.locator(".banner")
    for words in ("may be charging", served.get("alarms")[0]["evidence"], ALARM_CAVEAT):
        expect(banner).to_contain_text(words)
    expect(banner.locator("[aria-current=step]")).to_have_text("Constant current")
    expect(page).to_have_title(re.compile("E-bike alarm"))

    press(banner, "Acknowledge")
    expect(banner).to_contain_text("Acknowledged")
    expect(page).to_have_title("Flat 1 · wattwho")

    banner.get_by_role("link").click()
    press(page, "Not a charger")
    press(page, "It is not a charger")
    expect(page.get_by_role("heading", name="ruled out")).to_be_visible()

    page.get_by_role("link", name="Appliances").click()
    press(page, "Allow alarms e-bike charger 1")
    press(page, "Allow alarms")
    expect(page.get_by_text("Silenced")).to_be_hidden()
    assert not any(appliance["silenced"] for appliance in served.get("appliances"))


def test_teaching_by_switching_on(dashboard, served):
    served.play(30)
    page = dashboard()

    press(page, "Teach")
    page.get_by_label("Name").fill("Kettle")
    press(page, "Listen for it")
    expect(page.get_by_role("dialog")).to_contain_text("Switch Kettle on now")
    served.play(50)
    expect(page.get_by_role("dialog")).to_contain_text("Learned Kettle")
    press(page, "Done")
    expect(card(page, "On now").locator(".name").first).to_have_text("Kettle")

    press(page, "Teach")
    page.get_by_label("Name").fill("Toaster")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Switch Toaster on now")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert wait_for(lambda: served.get("")["teaching"] is None)


def test_renaming_correcting_and_merging(dashboard, served):
    served.play(70)
    page = dashboard("meters/flat-1/appliances")
    dialog = page.get_by_role("dialog")

    press(page, "Rename heater 1")
    dialog.get_by_label("Name").fill("compressor 1")
    press(dialog, "Rename")
    expect(dialog).to_contain_text("already called")
    dialog.get_by_label("Name").fill("Kettle")
    press(dialog, "Rename")

    press(page, "Merge electronics 1")
    dialog.get_by_label("Into").select_option(label="Kettle")
    press(dialog, "Merge")
    expect(page.locator(".appliance .name")).to_have_text(["Kettle", "e-bike charger 1", "compressor 1"])

    page.get_by_role("link", name="Events").click()
    expect(page.locator(".detail .name")).to_have_text("Kettle")
    press(page, "Wrong appliance?")
    dialog.get_by_label("Its name").fill("Television")
    press(dialog, "Save")
    expect(page.locator(".event .name")).to_have_text(["Television", "Kettle", "e-bike charger 1", "compressor 1"])
    press(page, "Wrong appliance?")
    dialog.get_by_label("Appliance").select_option(label="compressor 1")
    press(dialog, "Save")
    expect(page.locator(".detail .name")).to_have_text("compressor 1")


def test_many_meters_show_alarms_first_and_on_every_page(dashboard, served):
    page = dashboard("")
    expect(page.locator(".meter header .name")).to_have_text(["Flat 1", "Flat 2"])

    served.play(30, "flat-2")

    expect(page.locator(".meter header .name")).to_have_text(["Flat 2", "Flat 1"])
    expect(page.locator(".card").first).to_contain_text(ALARM_CAVEAT)
    expect(page.get_by_text("Not watching 1 meter.")).to_be_visible()
    page.get_by_label("Find a meter").fill("t 1")
    page.locator(".meter").click()
    expect(page.get_by_role("heading", name="Flat 1")).to_be_visible()
    expect(page.locator(".card").first).to_contain_text("Flat 2: An e-bike battery may be charging")


def test_names_stay_text_and_every_page_fits_a_phone(dashboard, served):
    served.play(50)
    heater = wait_for(lambda: [each for each in served.get("appliances") if each["type"] == "heater"])[0]
    served.post(f"appliances/{heater['id']}/rename", name=HOSTILE)
    page = dashboard(width=360, color_scheme="dark")

    for tab in ("Now", "Energy", "Events", "Appliances", "Alarms"):
        page.get_by_role("navigation").get_by_text(tab).click()
        expect(page.locator("nav [aria-current]")).to_have_text(tab)
        expect(page.locator("main")).to_contain_text("Signal faults" if tab == "Alarms" else HOSTILE)
        assert page.locator("img").count() == 0
        assert not overflows(page), tab


def test_a_chart_leaves_room_for_its_legend(dashboard, served):
    served.play(130)
    page = dashboard(width=1100)

    for title in ("Power", "Energy by day"):
        expect(card(page, title).locator(".legend")).to_contain_text("heater 1")
        picture, legend = (card(page, title).locator(part).bounding_box() for part in ("canvas", ".legend"))
        assert picture["y"] + picture["height"] <= legend["y"]


def test_the_energy_of_a_home_with_solar_panels_is_said_to_be_net(dashboard):
    page = dashboard()
    day = {"days": ["2025-06-01"], "energy_wh": [200], "always_on_wh": [500], "unassigned_wh": [-300], "cost": [-1.5]}
    page.route("**/days*", lambda route: route.fulfill(json={**day, "currency": "£", "appliances": []}))
    page.get_by_role("link", name="Energy").click()

    expect(page.locator(".tiles")).to_contain_text("net of about 300 Wh generated")
    expect(page.locator(".tiles")).to_contain_text(re.compile(r"[-−]£1\.50"))
