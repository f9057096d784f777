"use strict";
// Names and reasons are others' text: they enter the page as text nodes only.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const controls = ["q", "env", "show"].map(byId);
const number = new Intl.NumberFormat("en").format;
const percent = (part, whole) => `${Math.floor(100 * part / whole)}%`;
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const pageSize = 100;
const noEnvironment = "(none)";

const states = {
  "": () => true,
  behind: (use) => use.behind > 0,
  major: (use) => use.lag === "major",
  pull: (use) => use.pull_request?.url,
  held: (use) => use.held,
};

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A word such as v1, 5.x or 6.13.1 selects versions; any other is part of a name.
function matcher(word) {
  const named = (dep, use) => dep.key.includes(word) || use.key.includes(word);
  if (word === "unknown") return (dep, use) => !use.version || named(dep, use);
  if (!/^(v\d|\d+\.)[\w.+-]*$/.test(word)) return named;
  const prefix = word.replace(/^v|\.x?$/g, "") + ".";
  return (dep, use) => (use.version + ".").startsWith(prefix);
}

function select() {
  const [q, env, show] = controls.map((control) => control.value);
  const matchers = q.toLowerCase().split(/\s+/).filter(Boolean).map(matcher);
  return report.dependencies
    .map((dep) => ({
      dep,
      uses: dep.uses.filter((use) =>
        (!env || (use.environment || noEnvironment) === env) && states[show](use) && matchers.every((match) => match(dep, use))),
    }))
    .filter(({ uses }) => uses.length);
}

// paged appends a page of items to parent, and a button for the next to holder.
function paged(holder, parent, items, draw, from = 0) {
  parent.append(...items.slice(from, from + pageSize).map(draw));
  const left = items.length - from - pageSize;
  if (left <= 0) return;
  const more = el("button", { className: "more" }, `Show more (${number(left)} left)`);
  more.onclick = () => {
    more.remove();
    paged(holder, parent, items, draw, from + pageSize);
  };
  holder.append(more);
}

function pullCell(pull) {
  if (!pull) return "";
  if (!pull.url) return el("span", { className: "soft" }, `${pull.to}, not opened`);
  const text = `to ${pull.to}${pull.draft ? " (draft)" : ""}`;
  return /^https?:\/\//.test(pull.url) ? el("a", { href: pull.url }, text) : el("span", { title: pull.url }, text);
}

function row(use) {
  return el("tr", {},
    el("td", { title: use.places.join("\n") }, use.repository, use.base ? el("small", {}, ` ${use.base}`) : ""),
    el("td", {}, use.environment),
    el("td", {}, el("i", { className: use.lag }), use.version || "unknown"),
    el("td", {}, use.behind ? counted(use.behind, "release") : ""),
    el("td", {}, pullCell(use.pull_request)),
    el("td", {}, use.held ?? ""));
}

function table(dep, uses, shares) {
  const body = el("tbody", {});
  const headings = ["Repository", "Environment", "Version", "Behind", "Pull request", "Held"];
  const bands = shares.map((share) => el("button", {
    title: `Show who is on ${share.band}`,
    onclick() {
      byId("q").value = `${dep.name} ${share.band}`;
      if (share.lag === "minor" && !byId("show").value) byId("show").value = "behind";
      changed();
    },
  }, el("i", { className: share.lag }), `${share.band} `, el("small", {}, `(${number(share.uses)})`)));
  const holder = el("div", { className: "uses" },
    el("div", { className: "bands" }, ...bands),
    el("table", {}, el("thead", {}, el("tr", {}, ...headings.map((text) => el("th", {}, text)))), body));
  paged(holder, body, uses, row);
  return holder;
}

function card({ dep, uses }, open) {
  const shares = dep.adoption
    .map((share) => ({ ...share, uses: uses.filter((use) => use.band === share.band && use.lag === share.lag).length }))
    .filter((share) => share.uses);
  const describe = (share) => `${share.band}: ${number(share.uses)} of ${number(uses.length)}`;
  const bar = el("span", { className: "bar", role: "img", ariaLabel: shares.map(describe).join(", ") }, ...shares.map((share) => {
    const part = el("span", { className: share.lag, title: describe(share) }, el("b", {}, share.band), el("em", {}, `(${number(share.uses)})`));
    part.style.flexGrow = share.uses;
    return part;
  }));
  const latest = uses.filter((use) => use.lag === "none").length;
  const details = el("details", { open }, el("summary", {},
    el("span", { className: "name" }, el("b", {}, dep.name), el("small", {}, dep.kind, dep.latest ? ` · latest ${dep.latest}` : "")),
    bar,
    el("span", { className: "count" }, el("b", {}, `${percent(latest, uses.length)} latest`), el("small", {}, `of ${counted(uses.length, "use")}`))));
  details.ontoggle = () => {
    if (details.open && details.childElementCount === 1) details.append(table(dep, uses, shares));
  };
  details.ontoggle();
  return details;
}

function draw() {
  const selected = select();
  const uses = selected.flatMap(({ uses }) => uses);
  const count = (test) => uses.filter(test).length;
  const repositories = new Set(uses.map((use) => use.repository)).size;
  const totals = {
    [repositories === 1 ? "repository" : "repositories"]: number(repositories),
    [selected.length === 1 ? "dependency" : "dependencies"]: number(selected.length),
    "of uses are latest": uses.length ? percent(count((use) => use.lag === "none"), uses.length) : "–",
    "uses a major behind": number(count(states.major)),
    "uses held": number(count(states.held)),
    "open pull requests": number(new Set(uses.map(states.pull).filter(Boolean)).size),
  };
  byId("totals").replaceChildren(...Object.entries(totals).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));

  const list = byId("list");
  const open = selected.length === 1 || uses.length <= 30;
  list.replaceChildren();
  paged(list, list, selected, (item) => card(item, open));
  if (!selected.length) list.append(el("p", { className: "empty" }, report.dependencies.length ? "Nothing matches this filter." : "No pins were found."));
}

// The filter lives in the address, so that a view can be sent to someone.
function changed() {
  draw();
  history.replaceState(null, "", "#" + new URLSearchParams(controls.filter((c) => c.value).map((c) => [c.id, c.value])));
}

function load() {
  const params = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    control.value = params.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  draw();
}

const environments = new Set();
for (const dep of report.dependencies) {
  dep.key = dep.name.toLowerCase();
  for (const use of dep.uses) {
    use.key = `${use.repository} ${use.environment}`.toLowerCase();
    environments.add(use.environment || noEnvironment);
  }
}
byId("env").append(...[...environments].sort().map((name) => new Option(name, name)));
for (const control of controls) control.oninput = changed;
onhashchange = load;
load();
