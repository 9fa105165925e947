// The report of one analysis.

import { alarmCard, noAlarm } from "wattwho/alarm";
import { makeClock } from "wattwho/clock";
import { card, fill, h, svg, tile, unfolding } from "wattwho/dom";
import { applianceFilter, eventBrowser } from "wattwho/events";
import { faultsCard } from "wattwho/faults";
import { count, duration, number, percent, sum, wattHours, watts } from "wattwho/format";
import { icon } from "wattwho/icons";
import { data } from "wattwho/page";
import { ALWAYS_ON, UNASSIGNED, makeRoster, typeLabel } from "wattwho/roster";
import { shareRows } from "wattwho/shares";
import { powerChart } from "wattwho/stack";

const clock = makeClock(data.start);
const roster = makeRoster(data.appliances);

/** The reverse of `_packed` in content.py. */
function unpacked([scale, text]) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return Array.from(new Int16Array(bytes.buffer), (value) => value * scale);
}

function shapeOf({ shape }) {
  return (
    shape && { ...shape, volts: unpacked(shape.volts), amps: unpacked(shape.amps), power_w: unpacked(shape.power_w) }
  );
}

function heading() {
  const about = [duration(data.duration_s), clock.started && `from ${clock.started}`].filter(Boolean).join(" ");
  return h(
    "header.top",
    h("span.brand", icon("bolt"), "wattwho"),
    h("h1.name", data.title),
    data.simulated && h("span.pill.info", "Simulated, not measured"),
    h("span.note", about),
  );
}

function alarms() {
  const render = (alarm) => alarmCard(alarm, clock, { over: true });
  const withdrawn = data.alarms.filter(({ state }) => state === "withdrawn");
  const standing = data.alarms.filter(({ state }) => state !== "withdrawn");
  standing.sort((a, b) => (a.confirmed_s == null) - (b.confirmed_s == null));
  return [
    standing.length ? unfolding(standing, render, 3, "alarms") : noAlarm("No e-bike charging was found"),
    withdrawn.length > 0 &&
      h(
        "details",
        h("summary", `${count(withdrawn.length, "alarm")} raised and then withdrawn`),
        unfolding(withdrawn, render, 3, "alarms"),
      ),
  ];
}

function tiles() {
  const mean = (energy) => watts((3600 * energy) / (data.duration_s || 1));
  const named = sum(data.appliances.map(({ energy_wh }) => energy_wh));
  const drawn = named + Math.max(data.always_on_wh, 0) + Math.max(data.unassigned_wh, 0);
  return h(
    ".tiles",
    tile("Energy", wattHours(data.energy_wh), `${mean(data.energy_wh)} on average`),
    tile("Appliances", number(data.appliances.length), `used ${percent(named / (drawn || 1))} of it`),
    tile("Always on", mean(data.always_on_wh), `${wattHours(data.always_on_wh)} in all`),
    tile("Events", number(data.events.length), count(sum(data.appliances.map(({ runs }) => runs.length)), "run")),
  );
}

/** When an appliance was on, along the whole recording. */
function timeline(runs) {
  const x = (time) => (1000 * time) / (data.duration_s || 1);
  const path = runs.map(([on, off]) => `M${x(on)} 0h${Math.max(x(off - on), 2)}v1H${x(on)}z`).join("");
  return svg("0 0 1000 1", path, { class: "timeline", preserveAspectRatio: "none" });
}

function appliances() {
  const users = [...roster.values()].map((each) => {
    const note = `${typeLabel(each.type)} · ${watts(each.power_w)} · ${count(each.runs.length, "run")}, ${duration(each.on_s)}`;
    return { ...each, note, amount: each.energy_wh, picture: timeline(each.runs) };
  });
  const rows = shareRows(
    [
      ...users.sort((a, b) => b.amount - a.amount),
      {
        ...ALWAYS_ON,
        note: "What never switched off",
        amount: data.always_on_wh,
        picture: timeline([[0, data.duration_s]]),
      },
      { ...UNASSIGNED, note: "What no appliance explains", amount: data.unassigned_wh, picture: h("span") },
    ],
    wattHours,
  );
  return card(
    "Appliances",
    h("span.note", "When each was on, and its energy"),
    unfolding(rows, (row) => row, 24, "appliances"),
  );
}

/** The chart and the events go together: zooming in narrows the list. */
function powerAndEvents() {
  const browser = eventBrowser({ clock, shapeOf });
  const narrowed = { appliance: null, from: -Infinity, to: Infinity };
  const tally = h("span.note");
  function narrow(change) {
    const { appliance, from, to } = Object.assign(narrowed, change);
    const events = data.events.filter(
      (event) => event.time_s >= from && event.time_s <= to && (appliance == null || event.appliance_id === appliance),
    );
    fill(tally, events.length < data.events.length && `${number(events.length)} of ${number(data.events.length)}`);
    browser.show(events, roster);
  }

  const hint = h("span.note.wide", "Drag to zoom in");
  const zoomOut = h("button.small", { hidden: true, onclick: () => power.zoomOut() }, "Show all");
  const power = powerChart(clock, (from, to) => {
    const whole = to - from > 0.999 * (data.power.edges_s.at(-1) - data.power.edges_s[0]);
    [hint.hidden, zoomOut.hidden] = [!whole, whole];
    narrow(whole ? { from: -Infinity, to: Infinity } : { from, to });
  });
  power.show(data.power, roster, data.alarms, data.quality);
  narrow({});
  const filter = applianceFilter((appliance) => narrow({ appliance })).offer(roster.values());
  return [card("Power by appliance", [hint, zoomOut], power.element), card("Events", [tally, filter], browser.element)];
}

const [power, events] = powerAndEvents();
const footer = h(
  "footer.note",
  `Made by wattwho ${data.version}. This file needs no network and sends nothing anywhere.`,
);
document.body.append(
  h("main", heading(), alarms(), tiles(), power, appliances(), events, faultsCard(data.quality, clock), footer),
);
