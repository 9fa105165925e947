// Each appliance's look. A type has a hue and its appliances are shades of it, so a colour lasts and means something.

import { h } from "wattwho/dom";
import { sentence } from "wattwho/format";
import { icon } from "wattwho/icons";

// In the order of the stack: loads that run long lie low, and short bursts ride on top. Red is the charger's alone.
const TYPES = {
  ebike_charger: { label: "E-bike charger", oklch: [0.6, 0.21, 22] },
  ev_charger: { label: "Car charger", oklch: [0.55, 0.16, 275] },
  electronics: { label: "Electronics", oklch: [0.7, 0.14, 155] },
  compressor: { label: "Compressor", oklch: [0.66, 0.14, 248] },
  filament_lamp: { label: "Filament lamp", oklch: [0.84, 0.15, 95] },
  motor: { label: "Motor", oklch: [0.72, 0.11, 200] },
  unknown: { label: "Unknown type", oklch: [0.62, 0.05, 110] },
  brushed_motor: { label: "Brushed motor", oklch: [0.62, 0.16, 302] },
  induction_cooker: { label: "Induction cooker", oklch: [0.56, 0.08, 60] },
  heater: { label: "Heater", oklch: [0.74, 0.15, 60] },
  microwave: { label: "Microwave", oklch: [0.72, 0.15, 345] },
};
const SHADES = [
  [0, 0],
  [-0.11, -7],
  [0.09, 9],
  [-0.05, 14],
  [0.05, -12],
  [-0.17, 6],
  [0.13, -4],
  [-0.14, 20],
  [0, -20],
]; // lightness, hue

export const typeLabel = (type) => TYPES[type]?.label ?? sentence(type);

export const ALWAYS_ON = { id: "always_on", name: "Always on", type: "always_on", color: "var(--always-on)" };
export const UNASSIGNED = { id: "unassigned", name: "Unassigned", type: "unassigned", color: "var(--unassigned)" };

/** Appliances by id, each with its `color` and its `layer` in the stack. A user's own model may bring other types. */
export function makeRoster(appliances) {
  const roster = new Map();
  const seen = new Map();
  for (const appliance of [...appliances].sort((a, b) => a.id - b.id)) {
    const kind = Object.hasOwn(TYPES, appliance.type) ? appliance.type : null;
    const [lightness, chroma, hue] = kind ? TYPES[kind].oklch : [0.68, 0.13, 60 + ((appliance.id * 110) % 280)];
    const rank = seen.get(kind) ?? 0;
    const [lighter, turned] = SHADES[rank % SHADES.length];
    seen.set(kind, rank + 1);
    const color = `oklch(${lightness + lighter} ${chroma} ${hue + turned})`;
    roster.set(appliance.id, { ...appliance, color, layer: Object.keys(TYPES).indexOf(kind ?? "unknown") });
  }
  return roster;
}

/** The appliance of an event or a run, even one that the roster does not hold yet. */
export function owner(roster, { appliance_id: id, appliance: name = "Unnamed", type = "unknown" }) {
  return roster.get(id) ?? { id, name, type, color: "var(--muted)", layer: 0 };
}

export const badge = ({ type, color }) => h("span.badge", { style: { "--color": color } }, icon(type));

/** An appliance's icon and name, over a line of small print. */
export function nameplate(appliance, note = typeLabel(appliance.type)) {
  const name = h("span.name", { title: appliance.name }, appliance.name);
  return h("span.nameplate", badge(appliance), h("span.lines", name, h("span.note", note)));
}
