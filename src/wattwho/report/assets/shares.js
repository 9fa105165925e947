// Who used how much: a row for each appliance, largest first.

import { h } from "wattwho/dom";
import { percent, sum } from "wattwho/format";
import { nameplate } from "wattwho/roster";

/** Each of `users` is an appliance with its `amount` and a `note`, and may bring a `picture` in place of its bar. */
export function shareRows(users, format) {
  const drawn = users.map(({ amount }) => Math.max(amount, 0));
  const [total, largest] = [sum(drawn) || 1, Math.max(...drawn) || 1];
  return users.map((user, at) =>
    h(
      ".share",
      { style: { "--color": user.color, "--share": drawn[at] / largest } },
      nameplate(user, user.note),
      user.picture ?? h("span.bar"),
      h("span.lines.amount", h("b", format(user.amount)), h("span.note", percent(drawn[at] / total))),
    ),
  );
}
