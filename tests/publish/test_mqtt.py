import json
import re
import subprocess

import needs
import pytest
from rigs import Feed, Listener, Mosquitto, Watch, demo, demo_raw, history_of, wait_for

from wattwho.live import SiteConfig, SiteRunner
from wattwho.store import Site


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(needs.program("mosquitto"), tmp_path) as broker:
        (tmp_path / "site.toml").write_text(f"mqtt.port = {broker.port}")
        yield broker


@pytest.fixture
def listener(broker):
    with Listener(broker.port) as listener:
        yield listener


def entities(listener):
    latest = {topic: payload for topic, payload in listener.heard.copy() if topic.endswith("/config")}
    return {json.loads(payload)["name"]: json.loads(payload) for payload in latest.values() if payload}


def state(listener, name):
    return name in entities(listener) and listener.latest(entities(listener)[name]["state_topic"])


def test_home_assistant_finds_each_appliance_and_follows_edits(tmp_path, listener):
    with Watch(tmp_path) as watch, Site.open(tmp_path) as site:
        watch.give(demo_raw(0, 64))
        kettle = wait_for(lambda: watch.of("event", id=3) and watch.of("event", id=4) and watch.of("event", id=3))[0]
        site.meter().rename(kettle["appliance_id"], "kettle / tea #1")
        wait_for(lambda: state(listener, "kettle / tea #1 energy"))
        assert state(listener, "kettle / tea #1 running") == "ON"
        assert float(state(listener, "kettle / tea #1 power")) == pytest.approx(kettle["delta_w"], rel=0.03)
        assert [state(listener, f"E-bike charging {level}") for level in ("suspected", "confirmed")] == ["ON", "OFF"]
        watch.give(demo_raw(64, 300))
        wait_for(lambda: state(listener, "E-bike charging confirmed") == "ON")
        site.meter().merge(kettle["appliance_id"], 1)
        wait_for(lambda: "kettle / tea #1 power" not in entities(listener))

    found = entities(listener).values()
    assert len({each["unique_id"] for each in found}) == len(found)
    topics = [topic for topic, _ in listener.heard if topic.startswith("homeassistant")]
    assert all(
        re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", topic, re.ASCII) for topic in topics
    )
    kinds = {(each["device_class"], each.get("state_class"), each.get("unit_of_measurement")) for each in found}
    assert {kind for kind in kinds if kind[1]} == {("power", "measurement", "W"), ("energy", "total_increasing", "Wh")}


def test_energy_never_reads_zero_or_falls_and_a_crash_leaves_a_last_will(tmp_path, listener):
    for from_s, to_s, last_event in [(0, 110, 5), (110, 200, 9)]:
        with Watch(tmp_path) as watch:
            watch.give(demo_raw(from_s, to_s))
            wait_for(lambda watch=watch, wanted=last_event: watch.of("event", id=wanted))
            wait_for(lambda: listener.latest("/status/watch-main") == "online" and state(listener, "Energy"))
        wait_for(lambda: listener.latest("/status/watch-main") == "offline")
        with Site.open(tmp_path) as site:
            site.meter().correct(3, 1)
    for topic in {topic for topic, _ in listener.heard if topic.endswith("/energy")}:
        readings = [float(payload) for payload in listener.payloads(topic) if payload]
        assert readings == sorted(readings)
        assert readings[0] > 0
    assert float(state(listener, "Energy")) <= history_of(tmp_path)["energy_wh"] + 0.01


def test_discovery_is_sent_again_when_home_assistant_restarts(tmp_path, broker, listener):
    config = SiteConfig.model_validate({"mqtt": {"port": broker.port}})
    with Site.open(tmp_path) as site, SiteRunner(site, config, {"main": (feed := Feed())}):
        feed.give(demo(0, 12))
        wait_for(lambda: state(listener, "Sensor") == "ON" and listener.latest("/status/serve") == "online")
        before = entities(listener)
        listener.heard.clear()
        listener.client.publish("homeassistant/status", "online")
        wait_for(lambda: entities(listener) == before and state(listener, "Sensor") == "ON")
    wait_for(lambda: listener.latest("/status/serve") == "offline")


def test_an_alarm_that_came_and_went_while_the_broker_was_down_arrives(tmp_path, broker, listener):
    with Watch(tmp_path) as watch:
        wait_for(lambda: listener.latest("/status/watch-main") == "online")
        broker.stop()
        watch.give(demo_raw())
        wait_for(lambda: watch.of("alarm", state="ended"))
        broker.start()
        wait_for(lambda: len(listener.payloads("/alarm")) >= 3)
    assert [json.loads(each)["state"] for each in listener.payloads("/alarm")] == ["raised", "confirmed", "ended"]


def test_a_refused_password_is_named_and_not_logged(tmp_path, caplog):
    passwords = tmp_path / "passwords"
    subprocess.run([needs.program("mosquitto_passwd"), "-c", "-b", passwords, "wattwho", "hunter2secret"], check=True)
    with (
        Mosquitto(needs.program("mosquitto"), tmp_path, f"password_file {passwords}") as broker,
        Site.temporary() as site,
    ):
        for password, words in [("hunter2wrong", "Not authorized"), ("hunter2secret", "Connected")]:
            caplog.set_level("DEBUG")
            mqtt = {"port": broker.port, "username": "wattwho", "password": password}
            with SiteRunner(site, SiteConfig.model_validate({"mqtt": mqtt}), {"main": Feed()}):
                wait_for(lambda words=words: words in caplog.text)
    assert "hunter2" not in caplog.text
