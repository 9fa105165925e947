// The small pictures of one load: its current over a cycle, its V-ΔI trajectory, and its power over time.

import { chart, paint, tooltipRow, xAxis, yAxis } from "wattwho/chart";
import { h } from "wattwho/dom";
import { axisLabels, number, watts } from "wattwho/format";

const line = (color, options) => ({ stroke: paint(color), width: 2, pxAlign: 0, points: { show: false }, ...options });
const closed = (cycle) => [...cycle, cycle[0]];
const aroundZero = (values, room = 1.12) => {
  const reach = room * Math.max(...values.map(Math.abs), 0.01);
  return { range: () => [-reach, reach] };
};

export function cycleChart({ volts, amps }, color) {
  const degrees = closed(volts).map((_, at) => (360 * at) / volts.length);
  const data = [degrees, closed(volts), closed(amps)];
  const options = {
    scales: { x: { time: false }, volts: aroundZero(volts, 1.02), y: aroundZero(amps, 1.25) },
    axes: [
      xAxis({ incrs: [90, 180], space: 40, values: (_, ticks) => ticks.map((tick) => `${tick}°`) }),
      yAxis("A", { space: 26 }),
    ],
    series: [{}, line("var(--muted)", { scale: "volts", width: 1, dash: [4, 4] }), line(color)],
    tooltip: (at) => [
      tooltipRow("Current", `${number(data[2][at], 2)} A`, color),
      tooltipRow("Voltage", `${number(data[1][at])} V`, "var(--muted)"),
    ],
  };
  return chart("The load's current over one mains cycle").draw(options, data);
}

export function trajectoryChart({ volts, amps }, color) {
  // uPlot wants x in order, so the data are two placeholders and the loop is a path of our own.
  function paths(plot) {
    const stroke = new Path2D();
    volts.forEach((volt, at) => stroke.lineTo(plot.valToPos(volt, "x", true), plot.valToPos(amps[at], "y", true)));
    stroke.closePath();
    return { stroke, fill: stroke };
  }
  const options = {
    scales: { x: { time: false, ...aroundZero(volts) }, y: aroundZero(amps) },
    axes: [xAxis({ values: axisLabels("V"), space: 48, grid: yAxis().grid }), yAxis("A", { space: 26 })],
    series: [{}, line(color, { paths, fill: tint(color) })],
  };
  return chart("The load's current against the voltage").draw(options, [
    [-1, 1],
    [0, 0],
  ]);
}

/** `axis` labels the times, and `title(time)` heads the tooltip. */
export function traceChart(times, power, color, axis, title) {
  const range = (_, low, high) => [Math.min(low, 0), 1.15 * Math.max(high, 10)];
  const options = {
    scales: { x: { time: false }, y: { range } },
    axes: [xAxis({ space: (plot) => (plot.width < 240 ? 44 : 70), ...axis }), yAxis("W", { space: 26 })],
    series: [{}, line(color, { fill: tint(color) })],
    tooltip: (at) => power[at] != null && [h(".title", title(times[at])), tooltipRow("Power", watts(power[at]), color)],
  };
  return chart("Power over time").draw(options, [times, power]);
}

const tint = (color) => () => `color-mix(in oklab, ${paint(color)()} 14%, transparent)`;
