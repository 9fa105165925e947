from datetime import UTC, datetime

import pytest
from looking import HOSTILE, card, overflows, plotted, point_at
from playwright.sync_api import expect
from results import EVIDENCE, SINE, busy_result, result_of, small_result, usage

from wattwho.records import ALARM_CAVEAT
from wattwho.report import write_report


@pytest.fixture
def report(visit, tmp_path):
    def open_report(result, title="flat.flac", **settings):
        write_report(result, tmp_path / "report.html", title=title)
        return visit((tmp_path / "report.html").as_uri(), **settings)

    return open_report


def test_the_alarm_comes_first_with_its_evidence(report):
    first = report(small_result()).locator(".card").first

    for words in ("An e-bike battery was charged", EVIDENCE, "Confirmed" + "after 3 min", ALARM_CAVEAT):
        expect(first).to_contain_text(words)
    assert plotted(first.locator("watt-chart").last) == [[10, 300, 590], [360, 360, 360]]


def test_a_withdrawn_alarm_is_folded_away(report):
    page = report(small_result(state="withdrawn"))

    expect(page.locator(".card").first).to_contain_text("No e-bike charging was found" + ALARM_CAVEAT)
    expect(page.get_by_text(EVIDENCE)).to_be_hidden()
    page.get_by_text("1 alarm raised and then withdrawn").click()
    expect(page.get_by_text(EVIDENCE)).to_be_visible()


def test_power_is_stacked_and_the_cursor_tells_whose_it_is(report):
    page = report(small_result())
    chart = card(page, "Power by appliance").locator("watt-chart")

    assert [series[2] for series in plotted(chart)[1:]] == [2196, 2196, 396, 36, 0]
    point_at(chart, 0.39)
    expect(chart.locator(".tooltip .row")).to_have_text(["kettle1.80 kW", "bike360 W", "Always on36 W", "Total2.20 kW"])
    point_at(chart, 0.85)
    expect(chart.locator(".tooltip")).to_contain_text("No data")
    expect(card(page, "Signal faults")).to_contain_text("13:20, for 1 min 40 s")


def test_exported_power_hangs_below_zero(report):
    page = report(result_of([usage(0, 10, {}, always_on_w=0, unassigned_w=-900)], 10))

    assert plotted(page.locator(".stack watt-chart"))[-1][0] == -900
    expect(page.locator(".legend")).to_contain_text("Exported")


def test_each_event_shows_its_waveform_and_trajectory(report):
    events = card(report(small_result()), "Events")

    events.locator(".event").first.click()
    events.page.keyboard.press("ArrowDown")

    expect(events.locator(".detail header")).to_have_text("kettleSwitched on at 5:00")
    amps = plotted(events.get_by_role("img", name="over one mains cycle"))[2]
    assert amps[:-1] == pytest.approx(SINE * 1800 / 160, abs=1e-3)
    trajectory = events.get_by_role("img", name="against the voltage")
    assert trajectory.evaluate("({plot}) => plot.series[1]._paths.stroke instanceof Path2D")


def test_any_of_thousands_of_events_is_reached_with_few_on_the_page(report):
    page = report(busy_result(2500))
    chart, events = page.locator(".stack watt-chart"), card(page, "Events")
    expect(events.locator(".event")).to_have_count(50)
    expect(page.locator(".legend")).to_contain_text("Other appliances")

    point_at(chart, 0.9)
    page.mouse.down()
    point_at(chart, 0.95)
    page.mouse.up()
    expect(events.locator(".event").first).to_contain_text("· 12:")
    events.get_by_label("Appliance").select_option(label="heater 7")
    expect(events.locator(".event .name").first).to_have_text("heater 7")

    page.get_by_role("button", name="Show all").click()
    expect(events).to_contain_text("168 of 5,000")
    events.locator(".list").evaluate("list => list.scrollTo(0, 1e6)")
    expect(events.locator(".event")).to_have_count(100)


def test_a_dated_recording_shows_the_time_of_day(report):
    page = report(small_result(start=datetime(2024, 3, 1, 23, 57, tzinfo=UTC)))

    expect(page.locator(".alarm")).to_contain_text("Started23:58:40")
    expect(page.locator(".event").nth(1)).to_contain_text("2 Mar, 00:02:00")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_names_stay_text_and_fit_a_phone(report, scheme):
    page = report(small_result(kettle=HOSTILE), title=HOSTILE, width=360, color_scheme=scheme)

    expect(page.locator(".share .name").nth(1)).to_have_text(HOSTILE)
    assert page.title() == f"{HOSTILE} · wattwho"
    assert page.locator("img").count() == 0
    assert not overflows(page)


def test_a_preview_without_scripts_still_shows_the_alarm(report):
    page = report(small_result(kettle=HOSTILE), java_script_enabled=False)

    text = page.locator("main").inner_text()
    assert all(words in text for words in (EVIDENCE, ALARM_CAVEAT, f"{HOSTILE}: 50.0 Wh"))
