// The list of runs, with its filters and, in the viewer, the search of conversations.

import { choose, chosen } from "web/address.js";
import { badge, counted, el, fill, find, note, percent } from "web/dom.js";
import { entryName } from "web/scope.js";
import { source } from "web/source.js";
import { runLink } from "web/tasks.js";

const PAGE = 15;
const FILTERS = {
  task: ["Task", (run) => [run.task]],
  status: ["Status", (run) => [run.status]],
  stop: ["Stop reason", (run) => [run.stop_reason]],
  flag: ["Flag", (run) => [...run.flags, ...run.left_out]],
};
let most = PAGE;
let searched = { text: null, matches: null };

function filterView(name, runs) {
  const [title, valuesOf] = FILTERS[name];
  const values = [...new Set([...runs.flatMap(valuesOf), chosen(name)])].filter(Boolean).sort();
  const options = values.map((value) => el("option", { value, selected: value === chosen(name) }, value));
  const onchange = ({ target }) => choose({ [name]: target.value || null });
  const any = el("option", { value: "" }, `Any ${title.toLowerCase()}`);
  return values.length > 0 && el("select", { ariaLabel: title, focusKey: name, onchange }, any, options);
}

function runRow(run, entry, match) {
  const choices = { run: run.key, ...(match && { find: searched.text }) };
  return el(
    "tr",
    {},
    el("td", { className: "text" }, runLink(choices, { focusKey: run.key }, run.task), match && note(match)),
    el("td", { className: "text" }, entryName(entry)),
    el("td", {}, run.attempt),
    el(
      "td",
      {},
      badge(run.status),
      [...run.flags, ...run.left_out].map((flag) => badge(flag)),
    ),
    el("td", {}, run.score === null ? "-" : percent(run.score)),
    el("td", {}, run.stop_reason ?? "-"),
  );
}

export async function showRunList(scope) {
  const text = source.search ? chosen("search") : null;
  if (text !== searched.text || (text && scope.data !== searched.data)) {
    if (text !== searched.text) fill(find("#runs .notes"), note("Searching…"));
    const matches = text && (await source.search(text));
    if (text !== (source.search ? chosen("search") : null)) return;
    searched = { text, matches, data: scope.data };
  }
  const tasks = new Set(scope.tasks.map((task) => task.id));
  const inScope = scope.data.runs.filter((run) => tasks.has(run.task) && scope.shows(run.entry));
  let runs = inScope.filter((run) => !searched.matches || run.key in searched.matches);
  for (const [name, [, valuesOf]] of Object.entries(FILTERS)) {
    const value = chosen(name);
    if (value) runs = runs.filter((run) => valuesOf(run).includes(value));
  }
  // Filling it again would close a list that the reader has open.
  if (!find("#run-filters").contains(document.activeElement))
    fill(
      find("#run-filters"),
      Object.keys(FILTERS).map((name) => filterView(name, inScope)),
    );

  const headings = ["Task", "Entry", "Attempt", "Status", "Score", "Stopped by"].map((title, index) =>
    el("th", { scope: "col", className: index < 2 ? "text" : "" }, title),
  );
  const rows = runs
    .slice(0, most)
    .map((run) => runRow(run, scope.entries.get(run.entry), searched.matches?.[run.key]));
  fill(
    find("#runs .scroll"),
    el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, rows)),
  );
  const onclick = () => {
    most *= 4;
    showRunList(scope);
  };
  const more = runs.length > most && el("button", { focusKey: "more", onclick }, "Show more");
  fill(find("#runs .notes"), note([`${rows.length} of ${counted(runs.length, "run")} `, more]));
}

find("#search").hidden = !source.search;
find("#search").value = chosen("search") ?? "";
find("#search").onchange = ({ target }) => choose({ search: target.value || null });
find("#runs form").onsubmit = (event) => event.preventDefault();
