import random
import resource
import signal

import pytest
from rigs import RAW_FLAGS, Watch, WebHook, comparable, demo, demo_raw, history_of, lost, wait_for

from wattwho import analyze


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_open_runs_and_alarms_carry_on(tmp_path, stop):
    with Watch(tmp_path) as first:
        first.give(demo_raw(0, 64))
        wait_for(lambda: len(first.of("event")) == 4)
        first.process.send_signal(stop)
        assert first.process.wait() == (0 if stop == signal.SIGTERM else -stop)
    before = history_of(tmp_path)
    assert not lost(first.records, before)

    with Watch(tmp_path) as second:
        second.give(demo_raw(64, 360))
        assert second.finish() == 0
    stored, alone = history_of(tmp_path), analyze(demo())
    assert [(each["id"], each["direction"], each["appliance"]) for each in stored["events"]] == [
        (each.id, each.direction, each.appliance) for each in alone.events
    ]
    assert all(each["off_s"] for each in stored["runs"])
    (alarm,) = stored["alarms"]
    assert (alarm["state"], bool(alarm["confirmed_s"])) == ("ended", True)
    assert [each["kind"] for each in stored["quality"]] == ["gap"]
    assert 0.9 * alone.energy_wh < stored["energy_wh"] <= alone.energy_wh * 1.001


def test_a_killed_replay_ends_as_an_unbroken_one_would(tmp_path):
    (recording := tmp_path / "demo.raw").write_bytes(demo_raw())
    site, rng, announced = tmp_path / "site", random.Random(1), []
    for _ in range(3):
        with Watch(site, recording, [*RAW_FLAGS, "--speed", "200"]) as watch:
            count = rng.randint(1, 8)
            wait_for(lambda watch=watch, count=count: len(watch.records) >= count or watch.process.poll() is not None)
        announced += watch.records
        assert not lost(announced, history_of(site))
    for _ in range(2):
        with Watch(site, recording) as watch:
            assert watch.finish() == 0
        announced += watch.records
    assert "already holds" in watch.log
    assert comparable(history_of(site)) == comparable(analyze(demo()).to_dict())
    events = [(each["id"], each["decided_s"]) for each in announced if each["record"] == "event"]
    assert len(events) == len(set(events))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to stop another process's writes")
def test_a_full_disk_stops_no_alarm_and_loses_no_history(tmp_path):
    def limit_files(watch, size):
        resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with WebHook() as hook:
        (tmp_path / "site.toml").write_text(f'notify.urls = ["{hook.url}"]')
        with Watch(tmp_path) as watch:
            watch.give(demo_raw(0, 12))
            wait_for(lambda: watch.of("event"))
            limit_files(watch, 0)
            watch.give(demo_raw(12, 300))
            wait_for(lambda: watch.of("alarm", state="confirmed") and len(hook.received) == 2)
            assert len(watch.of("event")) == len(history_of(tmp_path)["events"]) == 1
            limit_files(watch, resource.RLIM_INFINITY)
            watch.give(demo_raw(300, 360))
            assert watch.finish() == 0
    assert hook.titles() == ["Home: the history is not being saved", "Home: an e-bike battery is charging"]
    assert comparable(history_of(tmp_path)) == comparable(analyze(demo()).to_dict())
    assert not lost(watch.records, history_of(tmp_path))
