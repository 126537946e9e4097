// The heat map of tasks. It is one stop for the Tab key, and the arrow keys move within it.

import { openRun } from "web/address.js";
import { counted, el, fill, find } from "web/dom.js";

const MOST_LEVEL_HEADINGS = 8;
const MOVES = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  PageUp: [-10, 0],
  PageDown: [10, 0],
};

export function runLink(choices, properties, ...content) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openRun(choices);
  };
  return el("a", { href: `#${new URLSearchParams(choices)}`, onclick, ...properties }, content);
}

/** The run that a reader most wants: one that counts, did not pass, and scored least. */
function worst(runs) {
  const interest = (run) => 4 * run.left_out.length + 2 * (run.status === "passed") + (run.score ?? 1.5);
  return runs.reduce((best, run) => (interest(run) < interest(best) ? run : best));
}

function cellView(task, entry, runs) {
  const cell = task.cells[entry.id];
  if (!runs.length) return el("td", { className: "absent" }, cell?.text);
  const text = cell?.text ?? "unranked";
  const graded = cell ? `${cell.graded} of ${counted(cell.planned, "run")} graded` : "no part of the ranking";
  const title = `${entry.label} on ${task.name}: ${text}, ${graded}`;
  const link = runLink({ run: worst(runs).key }, { title, tabIndex: -1, focusKey: task.id + entry.id }, text);
  if (typeof cell?.score === "number") {
    link.style.setProperty("--score", `${100 * cell.score}%`);
    link.className = cell.score > 0.6 ? "scored high" : "scored";
  }
  return el("td", {}, link);
}

function moveFocus(event) {
  const table = event.currentTarget;
  const rows = [...table.querySelectorAll("tbody tr:not(.suite-name)")];
  const cell = event.target.closest("td");
  const [down, right] = MOVES[event.key] ?? [];
  if (down === undefined || !cell || event.altKey) return;
  event.preventDefault();
  let row = Math.min(Math.max(rows.indexOf(cell.parentNode) + down, 0), rows.length - 1);
  let column = cell.cellIndex + right;
  while (rows[row]?.cells[column] && !rows[row].cells[column].querySelector("a")) {
    row += Math.sign(down);
    column += right;
  }
  rows[row]?.cells[column]?.querySelector("a").focus();
}

function keepTabStop({ currentTarget, target }) {
  currentTarget.querySelector('[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
}

/** `extra` is one more column. With it the tasks keep their order, and are not set under their suites. */
export function taskGrid({ entries, runsOf }, tasks, ids, extra) {
  const columns = ids.map((id) => entries.get(id));
  const headings = columns.map(({ label, color }) =>
    el("th", { scope: "col", title: label, style: `border-color:${color}` }, el("span", {}, label)),
  );
  const lines = tasks.map((task, index) => [
    !extra &&
      task.suite !== tasks[index - 1]?.suite &&
      el("tr", { className: "suite-name" }, el("th", {}, task.suite), el("td", { colSpan: ids.length })),
    el(
      "tr",
      {},
      el("th", { scope: "row" }, extra ? task.id : task.name),
      columns.map((entry) => cellView(task, entry, runsOf(task.id, entry.id))),
      extra && el("td", { className: "extra" }, extra.show(task)),
    ),
  ]);
  const table = el(
    "table",
    { className: ids.length > MOST_LEVEL_HEADINGS ? "heat crowded" : "heat", onkeydown: moveFocus },
    el(
      "thead",
      {},
      el("tr", {}, el("td", {}), headings, extra && el("th", { className: "extra" }, extra.title)),
    ),
    el("tbody", {}, lines),
  );
  table.querySelector("a")?.setAttribute("tabindex", "0");
  table.addEventListener("focusin", keepTabStop);
  return table;
}

export function showTasks(scope) {
  const { group, entries, shows, tasks } = scope;
  const ranked = group.board.rows.map((row) => row.entry_id);
  const ids = [...new Set([...ranked, ...(group.tasks ? [] : entries.keys())])].filter(shows);
  fill(find("#tasks .scroll"), taskGrid(scope, tasks, ids));
}
