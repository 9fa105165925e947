from looking import card, overflows, small_targets
from playwright.sync_api import expect
from results import keep_a_troubled_home
from rigs import wait_for

from wattwho.news import Switch


def test_news_is_switched_on_from_the_page_that_it_concerns(dashboard, served):
    keep_a_troubled_home(home := served.runner.site.meter("flat-1"))
    washer = home.find_appliance("washing machine").id
    page = dashboard(f"meters/flat-1/appliances/{washer}", width=390)
    switches = card(page, "Tell me when").get_by_role("switch")
    expect(switches).to_have_count(2)
    page.get_by_label("It has finished").check()
    wait_for(lambda: home.news_switches()[Switch("finished", washer)])
    assert not small_targets(page)

    page.goto(f"{served.address}/#/meters/flat-1/energy")
    page.get_by_label("Always-on power has risen").check()
    wait_for(lambda: home.news_switches()[Switch("always_on")])
    page.reload()
    expect(page.get_by_label("Always-on power has risen")).to_be_checked()

    assert served.post("news/switches", topic="weekly", appliance_id=washer, on=True).status_code == 400
    assert served.post("news/switches", topic="stopped", appliance_id=999, on=True).status_code == 404


def test_news_comes_to_the_first_page_while_it_is_open(dashboard, served):
    page = dashboard("meters/flat-1", width=390)
    expect(card(page, "News")).to_contain_text("None yet")
    # The samples must follow the history at once: after a longer gap, neither message is due.
    keep_a_troubled_home(home := served.runner.site.meter("flat-1"))
    served.post("news/switches", topic="finished", appliance_id=home.find_appliance("washing machine").id, on=True)
    served.play(10)
    expect(card(page, "News").locator("b")).to_have_text(
        ["washing machine has finished", "fridge seems to have stopped"]
    )
    assert not overflows(page)
