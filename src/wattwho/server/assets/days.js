// Energy and cost by day.

import { number, wattHours } from "wattwho/format";
import { layersOf, stackChart } from "wattwho/stack";

const label = (options) => {
  const format = new Intl.DateTimeFormat(undefined, { timeZone: "UTC", ...options });
  return (day) => format.format(new Date(day));
};
const short = label({ day: "numeric", month: "short" });
export const longDay = label({ weekday: "short", day: "numeric", month: "short" });

/** A code such as EUR becomes its sign; anything else is shown as it was typed. */
export function money(amount, currency) {
  if (/^[A-Z]{3}$/.test(currency)) return amount.toLocaleString("en", { style: "currency", currency });
  return `${number(amount, 2)} ${currency}`.trim();
}

/** A series of the API in the form that `layersOf` takes. */
export function splitOf(series, unit, appliancesKey) {
  const appliances = Object.fromEntries(series.appliances.map((each) => [each.id, each[appliancesKey]]));
  return { always_on: series[`always_on_${unit}`], unassigned: series[`unassigned_${unit}`], appliances };
}

export function daysChart() {
  let shown;
  const cost = (at) => (shown.cost ? ` · ${money(shown.cost[at], shown.currency)}` : "");
  const stack = stackChart({
    label: "Energy by day, stacked by appliance",
    unit: "Wh",
    format: wattHours,
    title: (at) => longDay(shown.days[at]) + cost(at),
    paths: uPlot.paths.bars({ size: [0.78, 56] }),
    axis: {
      space: 54,
      incrs: [1, 2, 3, 4, 7, 14, 30, 61, 122, 365],
      // Counted back from the last day, so that today always has a label.
      splits: (_plot, _axis, _low, _high, step) => [...shown.days.keys()].filter((at) => (shown.days.length - 1 - at) % step === 0),
      values: (_, ticks) => ticks.map((at) => short(shown.days[at])),
    },
    scale: { time: false, range: () => [-0.5, shown.days.length - 0.5] },
  });
  function show(days, roster) {
    shown = days;
    stack.show([...days.days.keys()], layersOf(splitOf(days, "wh", "energy_wh"), roster));
  }
  return { element: stack.element, show };
}
