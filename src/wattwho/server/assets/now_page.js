// What is on now, the power lately, and the last days.

import { banner } from "wattwho/banner";
import { choice } from "wattwho/controls";
import { daysChart, longDay, money, splitOf } from "wattwho/days";
import { card, empty, fill, h } from "wattwho/dom";
import { eventRow } from "wattwho/events";
import { duration, sum, wattHours, watts } from "wattwho/format";
import { meterLink } from "wattwho/meter";
import { whenChanged } from "wattwho/refresh";
import { ALWAYS_ON, nameplate, owner } from "wattwho/roster";
import { powerChart } from "wattwho/stack";
import { statePill } from "wattwho/states";

const SPANS_S = { "15 min": 900, "1 h": 3600, "6 h": 21600, "24 h": 86400, "7 d": 604800 };

function onNow(meter, signal, today) {
  const [pill, total, mix, loads] = [h("span"), h(".total"), h(".mix"), h(".loads")];
  meter.watch(signal, (status) => {
    const live = status.state === "live";
    const running = (live ? status.running : []).map((run) => ({
      ...owner(meter.roster, run),
      power: run.power_w,
      note: `On for ${duration(status.clock - status.epoch - run.on_s)}`,
    }));
    running.sort((a, b) => b.power - a.power);
    const rest = status.power_w - sum(running.map(({ power }) => power));
    if (live && rest >= 1)
      running.push({ ...ALWAYS_ON, name: "Everything else", note: "Always on, or unassigned", power: rest });
    fill(pill, statePill(status));
    fill(
      total,
      live ? watts(Math.abs(status.power_w)) : "–",
      live && status.power_w < 0 && h("span.note", " exported"),
    );
    fill(
      mix,
      running.map(({ color, power }) => h("i", { style: { background: color, flex: Math.max(power, 0) } })),
    );
    const row = (load) => h(".load", nameplate(load, load.note), h("b", watts(load.power)));
    fill(loads, running.length ? running.map(row) : empty(live ? "Nothing is on." : "No readings."));
  });
  return h("section.card.now", h("header", h("h2", "On now"), pill), total, today, mix, loads);
}

function recentPower(meter, signal) {
  const chart = powerChart(meter.clock);
  const span = choice("span", SPANS_S, () => again());
  function ask() {
    const window = { start: meter.status.clock - span.value, end: meter.status.clock };
    return Promise.all([meter.get("power", { ...window, points: 720 }), meter.get("alarms", { limit: 30 })]);
  }
  function render([power, alarms]) {
    // The newest steps are not stored yet, and would look like a power cut.
    const steps = power.total_w.findLastIndex((value) => value != null) + 1;
    const times = meter.status.state === "live" && steps ? power.time.slice(0, steps) : power.time;
    const edges_s = [...times, times.at(-1) + power.step_s].map((time) => time - meter.clock.origin);
    const followed = alarms.filter((alarm) => alarm.active || alarm.cleared_s != null);
    chart.show({ edges_s, ...splitOf(power, "w", "power_w") }, meter.roster, followed, []);
  }
  const again = meter.show(signal, ask, render, { seconds: 5, on: meter.hears("event", "notice") });
  return card("Power", span, chart.element);
}

function lastDays(meter, signal, today) {
  const chart = daysChart();
  function render(days) {
    const cost = days.cost && ` · ${money(days.cost.at(-1), days.currency)}`;
    const when = meter.status.state === "ended" ? `on ${longDay(days.days.at(-1))}` : "today";
    fill(today, `${wattHours(days.energy_wh.at(-1))} ${when}`, cost);
    chart.show(days, meter.roster);
  }
  meter.show(signal, () => meter.days(14), render, { seconds: 30, on: meter.hears("event", "notice") });
  return card("Energy by day", h("a.note", { href: meterLink(meter.name, "energy") }, "More"), chart.element);
}

function lastEvents(meter, signal) {
  const list = h(".latest");
  const row = (event) =>
    eventRow("a.event", { href: meterLink(meter.name, `events/${event.id}`) }, event, meter.roster, meter.clock);
  const render = whenChanged((events) =>
    fill(list, events.length ? events.map(row) : empty("Nothing has switched yet.")),
  );
  const options = { seconds: 30, on: meter.hears("event", "notice") };
  meter.show(
    signal,
    () => meter.get("events", { limit: 6 }),
    (events) => render(events, meter.roster),
    options,
  );
  return card("Latest events", h("a.note", { href: meterLink(meter.name, "events") }, "More"), list);
}

export function nowPage(meter, signal) {
  const today = h("p.today.empty");
  const cards = [onNow, recentPower, lastEvents, lastDays].map((build) => build(meter, signal, today));
  return [banner(meter, signal), h(".grid", cards)];
}
