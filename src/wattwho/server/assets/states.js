// A meter's state in a word.

import { h } from "wattwho/dom";

const STATES = {
  live: ["good", "Live"],
  waiting: ["quiet", "Waiting"],
  no_mains: ["warning", "No mains"],
  silent: ["warning", "Silent"],
  ended: ["quiet", "Ended"],
  failed: ["danger", "Failed"],
};

export function statePill({ state }) {
  const [level, label] = STATES[state] ?? ["quiet", state];
  return h(`span.pill.${level}`, label);
}

export const notice = (level, ...content) => h(`p.notice.${level}`, { role: "status" }, content);
