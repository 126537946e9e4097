// The leaderboard and the comparisons. Every cell's text comes ready from Python.

import { choose, chosen, chosenList } from "web/address.js";
import { counted, el, fill, find, note } from "web/dom.js";
import { entryName } from "web/scope.js";
import { taskGrid } from "web/tasks.js";

const orders = new Map(); // by section: the field that it is sorted by, and 1 or -1

function sorted(rows, { field, sign } = {}) {
  if (!field) return rows;
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const known = rows.filter((row) => row[field] !== null).sort((a, b) => sign * compare(a[field], b[field]));
  return [...known, ...rows.filter((row) => row[field] === null)];
}

function groupHeadings(columns) {
  const spans = [];
  for (const { group } of columns) {
    if (spans.at(-1)?.group === group) spans.at(-1).colSpan += 1;
    else spans.push({ group, colSpan: 1 });
  }
  const cells = spans.map(({ group, colSpan }) => el(group ? "th" : "td", { colSpan }, group));
  return spans.length > 1 && el("tr", { className: "groups" }, cells);
}

/** `cellOf` may dress a cell up, and `rowOf` gives a row's properties. */
function showTable(id, table, { cellOf, rowOf = () => ({}), all = true }) {
  const order = orders.get(id);
  const columns = table.columns.map((one, index) => ({ ...one, index })).filter((one) => all || one.brief);
  const classOf = (column) => `${column.is_text ? "text" : ""} field-${column.field}`;
  const heading = (column) => {
    const sign = column.field === order?.field ? order.sign : 0;
    const onclick = () => {
      orders.set(id, { field: column.field, sign: -sign || 1 });
      showTable(id, table, { cellOf, rowOf, all });
    };
    const ariaSort = { 1: "ascending", "-1": "descending" }[sign] ?? null;
    const title = column.field
      ? el("button", { focusKey: column.field, onclick }, column.title)
      : column.title;
    return el("th", { className: classOf(column), scope: "col", ariaSort }, title);
  };
  const line = (row) =>
    el(
      "tr",
      rowOf(row),
      columns.map((column) =>
        el("td", { className: classOf(column) }, cellOf(row.cells[column.index], column, row)),
      ),
    );
  const head = el("thead", {}, groupHeadings(columns), el("tr", {}, columns.map(heading)));
  fill(find(`#${id} > .scroll`), el("table", {}, head, el("tbody", {}, sorted(table.rows, order).map(line))));
  fill(find(`#${id} > .notes`), table.notes.map(note));
}

function intervalBar(row, { color }) {
  const span = (className, from, to) =>
    el("span", { className, style: `left:${100 * from}%;width:${100 * (to - from)}%` });
  return el(
    "span",
    { className: "interval", style: `color:${color}` },
    span("similar", row.ci_low, row.ci_high),
    span("suite", row.suite_ci_low, row.suite_ci_high),
    span("point", row.score, row.score_best),
  );
}

export function showLeaderboard({ data, group, ranking, entries, picked, shows, tasks }) {
  const cellOf = (text, { field }, row) => {
    const entry = entries.get(row.entry_id);
    if (field === "entry") return entryName(entry);
    return field === "score" ? [el("b", {}, text), intervalBar(row, entry)] : text;
  };
  const among = picked.size ? ". Ranks and ties are among all its entries." : "";
  fill(find("#leaderboard .lead"), group.board.title + among);
  find("#leaderboard").hidden = !group.board.rows.length && !group.board.notes.length;
  showTable("leaderboard", { ...group.board, rows: ranking }, { cellOf, all: find("#all-figures").checked });

  const isShown = (row) => tasks.some((task) => task.suite === row.suite && task.name === row.task);
  const rewards = data.raw_rewards?.rows.filter((row) => shows(row.entry_id) && isShown(row)) ?? [];
  find("#raw-rewards").hidden = !rewards.length;
  if (rewards.length) showTable("raw-rewards", { ...data.raw_rewards, rows: rewards }, { cellOf });
}

export function showPairs(scope) {
  const { group, entries, shows } = scope;
  const rows = group.pairs?.rows.filter((row) => shows(row.a_id) && shows(row.b_id)) ?? [];
  find("#pairs").hidden = !rows.length;
  if (!rows.length) return;
  const ids = chosenList("pair");
  const isChosen = (row) => ids.includes(row.a_id) && ids.includes(row.b_id);
  const rowOf = (row) => ({
    className: isChosen(row) ? "chosen" : "",
    onclick() {
      choose({ pair: isChosen(row) ? null : [row.a_id, row.b_id] });
      if (chosen("pair")) find("#differences").scrollIntoView({ block: "nearest" });
    },
  });
  const cellOf = (text, { field }, row) => {
    if (field === "b") return entryName(entries.get(row.b_id));
    if (field !== "a") return text.endsWith("better") ? el("b", { className: "finding" }, text) : text;
    const button = { focusKey: row.a_id + row.b_id, ariaExpanded: String(isChosen(row)) };
    return el(
      "button",
      { ...button, ariaLabel: `${row.a} against ${row.b}` },
      entryName(entries.get(row.a_id)),
    );
  };
  showTable("pairs", { ...group.pairs, rows }, { cellOf, rowOf });
  showDifferences(scope, rows.find(isChosen));
}

function showDifferences(scope, pair) {
  find("#differences").hidden = !pair;
  if (!pair) return;
  const gap = ({ cells }) =>
    (cells[pair.a_id]?.score ?? Number.NaN) - (cells[pair.b_id]?.score ?? Number.NaN);
  const tasks = scope.tasks
    .filter((task) => Math.abs(gap(task)) > 1e-9)
    .sort((a, b) => Math.abs(gap(b)) - Math.abs(gap(a)));
  const signed = (task) => `${gap(task) > 0 ? "+" : ""}${(100 * gap(task)).toFixed(1)}`;
  fill(find("#differences h3"), `${pair.a} and ${pair.b} differ on ${counted(tasks.length, "task")}`);
  const grid = taskGrid(scope, tasks, [pair.a_id, pair.b_id], { title: "A-B", show: signed });
  fill(find("#differences .scroll"), tasks.length > 0 && grid);
}
