// An e-bike alarm with its evidence.

import { durationAxis } from "wattwho/clock";
import { facts, figure, h } from "wattwho/dom";
import { duration, sentence, watts } from "wattwho/format";
import { icon } from "wattwho/icons";
import { data } from "wattwho/page";
import { cycleChart, traceChart } from "wattwho/waveforms";

export const caveat = () => h("p.caveat", data.caveat);

/** How an alarm reads: its headline, and the level that colours it. `over` is true once nothing follows it. */
export function verdict({ state, confirmed_s }, over = false) {
  if (state === "withdrawn") return { title: "A possible charger, ruled out", level: "quiet" };
  if (state === "raised")
    return { title: `An e-bike battery may ${over ? "have been" : "be"} charging`, level: "warning" };
  if (state === "confirmed")
    return { title: `An e-bike battery ${over ? "was still" : "is"} charging`, level: "danger" };
  if (confirmed_s == null) return { title: "A possible e-bike charge stopped early", level: "warning" };
  return { title: "An e-bike battery was charged", level: "danger" };
}

export const overduePill = ({ overdue_s }) => overdue_s != null && h("span.pill", "Past the set time");

function stages({ stage }) {
  const all = ["constant_current", "constant_voltage", stage === "float" ? "float" : "finished"];
  const step = (each) => h("li", { "aria-current": each === stage && "step" }, sentence(each));
  return h("ol.stages", { "aria-label": "Charge stage" }, all.map(step));
}

function pictures({ curve, start_s }, color) {
  const since = curve.time_s.map((time) => time - start_s);
  return h(
    ".pictures",
    figure("Current over one cycle", cycleChart(curve, color)),
    since.length > 1 &&
      figure("Power since it started", traceChart(since, curve.power_w, color, durationAxis, duration)),
  );
}

export function alarmCard(alarm, clock, { over, actions }) {
  const { level, title } = verdict(alarm, over);
  const after = (time) => `after ${duration(time - alarm.start_s)}`;
  const words = h(
    ".words",
    h(
      "header",
      h("span.sign", icon(level === "quiet" ? "check" : "ebike_charger")),
      h(".headline", h("h2", title), h("span.pill", sentence(alarm.state)), overduePill(alarm)),
    ),
    h("p.evidence", alarm.evidence),
    facts(
      ["Started", clock.time(alarm.start_s)],
      ["Power", watts(alarm.power_w)],
      ["Raised", after(alarm.raised_s)],
      alarm.confirmed_s != null && ["Confirmed", after(alarm.confirmed_s)],
      alarm.cleared_s != null && [sentence(alarm.state), after(alarm.cleared_s)],
    ),
    level !== "quiet" && stages(alarm),
    actions && h(".actions", actions),
  );
  return h(
    `article.card.alarm.${level}`,
    h(".body", words, alarm.curve && pictures(alarm, `var(--${level})`)),
    caveat(),
  );
}

export function noAlarm(text) {
  return h("section.card.calm", h("span.sign", icon("check")), h("div", h("h2", text), caveat()));
}
