// The pieces of a run's page: rounds with their changes and checks, and messages.

import { badge, el, folded, muted, note } from "web/dom.js";

// Where a list was shortened to keep the report small, one item says how many are missing.
export const orCut = (show) => (item) => (item.cut ? note(`${item.cut} more left out`) : show(item));

function fileView({ path, summary, diff }) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const title = [el("code", {}, path), muted(summary)];
  if (!diff) return el("p", { className: "file" }, title);
  const lines = diff.split("\n").map((line) => el("span", { className: kinds[line[0]] ?? "" }, `${line}\n`));
  return folded(title, el("pre", { className: "diff" }, lines), true);
}

function changesView({ files, caches }) {
  if (!files.length && !caches) return note("No file changed.");
  return el("div", { className: "changes" }, files.map(orCut(fileView)), caches && note(caches));
}

function caseView({ name, passed, detail }) {
  return el(
    "div",
    { className: "case" },
    badge(passed ? "passed" : "failed"),
    name,
    detail && el("pre", {}, detail),
  );
}

function framesView({ name, pictures }) {
  const figures = ["Expected", "Got"].map((title, index) =>
    el(
      "figure",
      {},
      el("img", { src: pictures[index], alt: `${title} picture` }),
      el("figcaption", {}, title),
    ),
  );
  return el("div", { className: "frames" }, el("p", {}, name), figures);
}

function checkView(check) {
  const open = Boolean(check.last_failure);
  return el(
    "div",
    { className: open ? "check last-failure" : "check" },
    el(
      "p",
      {},
      badge(check.result, check.passed ? "passed" : "failed"),
      el("b", {}, check.title),
      muted(check.score),
    ),
    check.frames?.length > 0 && folded("Wrong pictures", check.frames.map(orCut(framesView)), open),
    check.output && folded("Output", el("pre", {}, check.output), open),
    check.cases?.length > 0 &&
      folded(check.tally, el("div", { className: "cases" }, check.cases.map(orCut(caseView))), open),
  );
}

export function roundView(round) {
  const first = round.number === 1;
  return el(
    "section",
    { className: "round" },
    el("h3", {}, `Round ${round.number}`, muted(round.score)),
    round.prompt && folded(first ? "Instruction" : "Feedback", el("pre", {}, round.prompt), !first),
    round.changes && changesView(round.changes),
    round.checks.map(checkView),
  );
}

function marked(text, sought) {
  if (!sought) return text;
  const pattern = new RegExp(`(${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece));
}

export function messageView({ role, title, text, round, turn }, sought) {
  const body = el("pre", {}, marked(text, sought));
  const open = role !== "system" || body.children.length > 0;
  return el(
    "div",
    { className: `message ${role}` },
    folded([title, muted(`round ${round}, turn ${turn}`)], body, open),
  );
}
