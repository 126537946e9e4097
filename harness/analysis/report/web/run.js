// One run's page, or two side by side.

import { choose, chosen, closeRun } from "web/address.js";
import { badge, el, fill, find, note, patch, percent, toggle } from "web/dom.js";
import { messageView, orCut, roundView } from "web/run_parts.js";
import { entryName } from "web/scope.js";
import { source } from "web/source.js";

const dialog = find("#run");
const WHY_LEFT_OUT = {
  helped: "A person helped this run, so it is left out of every figure.",
  outdated: "This run was on an older version of the task, so it does not count.",
};
const panes = new Map(); // by the choice that names its run: "run" or "beside"
let showsConversation = false;

const describe = (run) => `${run.status}${run.score === null ? "" : `, ${percent(run.score)}`}`;

function besideChooser(run, { data, entries }) {
  const others = data.runs.filter((other) => other.task === run.task && other !== run);
  const options = others.map((other) =>
    el(
      "option",
      { value: other.key, selected: other.key === chosen("beside") },
      `${entries.get(other.entry).label}, attempt ${other.attempt}: ${describe(other)}`,
    ),
  );
  const onchange = ({ target }) => choose({ beside: target.value || null });
  const none = el("option", { value: "" }, "Set beside…");
  return (
    others.length > 0 &&
    el("select", { ariaLabel: "Set beside", focusKey: "beside", onchange }, none, options)
  );
}

/** The evidence is only on a private page, and a report may have left the turn out to save room. */
function flagsView(side, run, page, scope) {
  if (!page.flags?.length) {
    return (
      run.flags.length > 0 &&
      note([run.flags.map((flag) => badge(flag)), "harness audit gives the evidence."])
    );
  }
  return page.flags.map(({ name, round, turn, evidence, times }) => {
    const call = page.conversation.findIndex((one) => one.turn === turn && one.role === "call");
    const index = call >= 0 ? call : page.conversation.findLastIndex((one) => one.turn === turn);
    const onclick = async (event) => {
      event.preventDefault();
      showsConversation = true;
      await showRun(scope);
      const message = panes.get(side)?.body.children[index];
      message?.scrollIntoView();
      message?.querySelector("summary")?.focus();
    };
    const place = turn === null ? `Round ${round}` : `Round ${round}, turn ${turn}`;
    const link = index < 0 ? place : el("a", { href: location.hash, onclick }, place);
    return note([badge(name), link, times > 1 && ` (first of ${times})`, ": ", el("code", {}, evidence)]);
  });
}

function headView(side, run, page, scope) {
  const attempts = scope
    .runsOf(run.task, run.entry)
    .map((one, place) =>
      toggle(one.key, one === run, () => choose({ [side]: one.key }), `Run ${place + 1}: ${describe(one)}`),
    );
  const views = ["Rounds", "Conversation"].map((title, index) => {
    const show = () => {
      showsConversation = index === 1;
      showRun(scope);
    };
    return toggle(title, showsConversation === (index === 1), show, title);
  });
  const facts = Object.entries(page.facts).map(([name, value]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, value)),
  );
  const close = el("button", { focusKey: "close", onclick: () => dialog.close() }, "Close");
  return [
    el(
      "div",
      { className: "heading" },
      el("h2", {}, `${run.task} `, badge(run.status)),
      side === "run" && close,
    ),
    el(
      "div",
      { className: "heading" },
      entryName(scope.entries.get(run.entry)),
      side === "run" && besideChooser(run, scope),
    ),
    attempts.length > 1 && el("div", { className: "tabs" }, attempts),
    el("dl", {}, facts),
    run.left_out.map((why) => note(WHY_LEFT_OUT[why])),
    flagsView(side, run, page, scope),
    page.problems?.map((text) => el("pre", { className: "problem" }, text)),
    scope.data.private && el("div", { className: "tabs" }, views),
  ];
}

function footNotes(page, items) {
  return [
    !items.length && !page.abridged && "None on record for this run.",
    page.abridged &&
      "To fit the report, only the scores and the last failing check are here. harness view shows all.",
    page.record
      ? `The full record is in ${page.record}.`
      : "Verifiers' output, changes and conversations are only in a report made with --private.",
  ].filter(Boolean);
}

function showPane(side, run, page, scope) {
  if (!panes.has(side)) {
    const [head, body, foot] = [el("div", {}), el("div", {}), el("div", {})];
    panes.set(side, { head, body, foot, node: dialog.appendChild(el("article", {}, head, body, foot)) });
  }
  const pane = panes.get(side);
  const view = `${run.key} ${showsConversation}`;
  const isNew = pane.view !== view;
  if (!isNew && pane.page === page && pane.status === run.status) return;
  const follows = !isNew && pane.node.scrollHeight - pane.node.scrollTop - pane.node.clientHeight < 40;
  Object.assign(pane, { view, page, status: run.status });
  const items = (showsConversation ? page.conversation : page.rounds) ?? [];
  const sought = chosen("find");
  fill(pane.head, headView(side, run, page, scope));
  if (isNew) patch(pane.body, []);
  patch(pane.body, items, showsConversation ? orCut((message) => messageView(message, sought)) : roundView);
  fill(pane.foot, footNotes(page, items).map(note));
  if (!dialog.open) dialog.showModal();
  if (isNew) pane.body.querySelector("mark")?.scrollIntoView({ block: "center" });
  else if (follows && run.status === "running") pane.node.scrollTop = pane.node.scrollHeight;
}

export async function showRun(scope) {
  const address = location.hash;
  const [run, beside] = ["run", "beside"].map((side) =>
    scope.data.runs.find((one) => one.key === chosen(side)),
  );
  const wanted = Object.entries(run ? { run, beside } : {}).filter(([, one]) => one);
  const pages = await Promise.all(wanted.map(([, one]) => source.run(one.key)));
  if (location.hash !== address) return;
  for (const [side, pane] of panes) {
    if (wanted.some(([name]) => name === side)) continue;
    pane.node.remove();
    panes.delete(side);
  }
  if (!dialog.open) showsConversation = Boolean(chosen("find"));
  for (const [index, [side, one]] of wanted.entries()) showPane(side, one, pages[index], scope);
  if (!run) dialog.close();
}

/** Whether the address asks for a run that is not here, as a link to another report may. */
export const lacksRun = ({ data }) =>
  /^#run-\d/.test(location.hash) || (chosen("run") && !data.runs.some((run) => run.key === chosen("run")));

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => !dialog.open && panes.size && closeRun());
