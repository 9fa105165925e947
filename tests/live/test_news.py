import json
import threading
from contextlib import contextmanager

import needs
import pytest
from results import keep_a_troubled_home
from rigs import Feed, Listener, Mosquitto, Watch, WebHook, demo, demo_raw, wait_for

from wattwho import InputError
from wattwho.live import SiteConfig, SiteRunner
from wattwho.news import Switch
from wattwho.store import Site

STOPPED, FINISHED = "Home: fridge seems to have stopped", "Home: washing machine has finished"


@pytest.fixture
def site(tmp_path):
    with Site.open(tmp_path, create=True) as site:
        yield site


@pytest.fixture
def hook():
    with WebHook() as hook:
        yield hook


@pytest.fixture
def home(site):
    keep_a_troubled_home(store := site.meter("main", create=True))
    return store


@contextmanager
def running(site, hook, **settings):
    config, feed = SiteConfig.model_validate({"notify": {"urls": [hook.url]}, **settings}), Feed()
    with SiteRunner(site, config, {"main": feed}) as runner:
        runner.give = feed.give
        feed.give(demo(0, 4))
        wait_for(lambda: runner.status("main").counters["samples_s"])
        yield runner
    assert runner.error is None


def test_news_is_sent_once_across_restarts_and_only_where_its_switch_is_on(site, home, hook):
    with running(site, hook):
        pass
    assert hook.titles() == [STOPPED]

    home.switch_news(Switch("finished", home.find_appliance("washing machine").id))
    home.switch_news(Switch("always_on"))
    for _ in range(2):
        with running(site, hook):
            pass
    assert hook.titles() == [STOPPED, FINISHED]
    assert "ran for about 1 h 30 min, and used about 760 Wh" in hook.received[1]["message"]
    assert [told.news.topic for told in home.news()] == ["finished", "stopped"]


def test_what_was_told_and_chosen_follows_a_merge(site, home, hook):
    fridge, washer = (home.find_appliance(name).id for name in ("fridge", "washing machine"))
    home.switch_news(Switch("finished", washer))
    with pytest.raises(InputError, match="It has: stopped, runs_more"):
        home.switch_news(Switch("finished", fridge))
    with running(site, hook):
        pass
    home.switch_news(Switch("too_long", washer))
    other = home.split_off(home.events(appliance_id=washer)[-1].record.id, "Laundry")
    home.merge(washer, other.id)
    assert home.news_switches()[Switch("too_long", other.id)]
    assert {told.news.appliance_id for told in home.news()} == {fridge, other.id}


@pytest.mark.parametrize("kind", ["gap", "outage", "no_current"])
def test_a_meter_that_could_not_see_gives_no_news(site, hook, kind):
    keep_a_troubled_home(home := site.meter("main", create=True), kind)
    home.switch_news(Switch("finished", home.find_appliance("washing machine").id))
    with running(site, hook):
        pass
    assert not hook.received
    assert not home.news()


def test_a_fridge_whose_run_went_on_under_another_name_has_not_stopped(site, hook):
    keep_a_troubled_home(site.meter("main", create=True), more_runs=[(67 * 60 + 20, 240, 85)])
    with running(site, hook):
        pass
    assert not hook.received


def test_an_alarm_does_not_wait_for_news_that_hangs(site, home, hook):
    may_answer = threading.Event()
    hook.answer = lambda message: message["title"] == STOPPED and may_answer.wait(90)
    with running(site, hook) as runner:
        runner.give(demo(4, 10))
        wait_for(lambda: hook.received)
        runner.give(demo(10, 300))
        wait_for(lambda: len(hook.received) == 2)
        may_answer.set()
    assert hook.titles() == [STOPPED, "Home: an e-bike battery is charging"]


def test_the_broker_gets_an_event_that_it_does_not_retain(site, home, hook, tmp_path):
    with Mosquitto(needs.program("mosquitto"), tmp_path) as broker, Listener(broker.port) as listener:
        with running(site, hook, mqtt={"port": broker.port}):
            pass
        news = json.loads(wait_for(lambda: listener.latest("/main/news")))
        assert (news["event_type"], news["headline"]) == ("stopped", "fridge seems to have stopped")
        assert "stopped" in json.loads(listener.latest("/news/config"))["event_types"]
        with Listener(broker.port, "late") as late:
            late.client.publish("the end", "yes")
            wait_for(lambda: late.latest("the end"))
            assert not late.payloads("/main/news")


@pytest.mark.usefixtures("home")
def test_watch_prints_it(tmp_path):
    with Watch(tmp_path) as watch:
        watch.give(demo_raw(0, 4))
        assert watch.finish() == 0
    assert [each["topic"] for each in watch.of("news")] == ["stopped"]
