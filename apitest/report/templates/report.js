// The address holds the view, as in #broken?q=conv&dtype=float16, so links, reload and Back keep it.
document.documentElement.classList.add("scripted");
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const controls = all("#filters [name]");
const groups = new Map(all(".group").map((element) => [element, readGroup(element)]));

const lists = all(".paged").map((element) => {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "more" });
  const list = { element, button, items: all(".item", element), limit: Number(element.dataset.page) };
  button.addEventListener("click", () => {
    const next = list.matching[list.shown];
    list.limit = list.shown + 200;
    show(list, list.matching);
    focusOn(next);
  });
  element.append(button);
  return list;
});
const sections = lists.filter(({ element }) => element.matches(".groups"));

function focusOn(item) {
  const element = item.matches("details") ? item.firstElementChild : Object.assign(item, { tabIndex: -1 });
  element.focus({ preventScroll: true });
}

function show(list, matching, least = 0) {
  const shown = new Set(matching.slice(0, Math.max(list.limit, least)));
  Object.assign(list, { matching, shown: shown.size });
  for (const item of list.items) item.hidden = !shown.has(item);
  list.button.hidden = shown.size === matching.length;
  list.button.textContent = `Show more ${list.element.dataset.noun} (${number(matching.length - shown.size)} left)`;
}

// A search for a case or an id should show that case, not only its group.
function showMatch(group, match) {
  const isPartly = match && number(match.count) !== group.total;
  group.label.textContent = isPartly ? `${number(match.count)} of ${group.total}` : group.total;
  const found = isPartly ? match.cases : new Set();
  for (const it of group.cases ?? []) {
    it.element.hidden = found.size > 0 && !found.has(it);
    it.element.classList.toggle("found", found.has(it));
  }
  const others = [...found].map(({ element }) => element).filter((element) => element.matches(".other"));
  if (others.length) others[0].parentElement.open = true;
  if (others.length && others.length === found.size) others[0].open = true;
}

// Gives the matches of its groups.
function filterSection(list, filter, holds) {
  const matches = new Map();
  for (const group of list.items.map((item) => groups.get(item))) {
    const match = filter && matchGroup(group, filter, holds);
    if (match?.count === 0) continue;
    showMatch(group, match);
    matches.set(group.element, match);
  }
  show(list, [...matches.keys()], filter ? 50 : 0);
  const count = filter && [...matches.values()].reduce((sum, match) => sum + match.count, 0);
  const isPartly = filter && number(count) !== list.element.dataset.total;
  for (const label of all(`[data-share="${list.element.id}"]`)) label.textContent = isPartly ? `${number(count)} of ` : "";
  list.element.hidden = Boolean(filter) && (!count || !["", list.element.id].includes(filter.section));
  return list.element.hidden ? [] : [...matches];
}

// Tables and plots have a row for each API.
function filterRows(filter, holds, apis) {
  const isByGroups = filter && (filter.section || filter.status || filter.dtype);
  const isWanted = (row) => !filter || apis.has(row.dataset.api) || (!isByGroups && holds(row.dataset.api.toLowerCase()));
  for (const list of lists.filter((it) => !sections.includes(it))) {
    show(list, list.items.filter(isWanted));
    list.element.hidden = Boolean(filter) && !list.matching.length;
  }
  for (const part of all("[data-only-cell]")) {
    const isEmpty = part.matches(".paged") ? part.hidden : all(".plot", part).every((plot) => plot.hidden);
    part.hidden = isEmpty || Boolean(filter?.cell && filter.cell !== part.dataset.onlyCell);
  }
  if (byId("plots")) byId("plots").hidden = all(".plots").every((plots) => plots.hidden);
}

function query() {
  return new URLSearchParams(controls.filter((it) => it.value.trim()).map((it) => [it.name, it.value]));
}

function update() {
  const filter = String(query()) ? Object.fromEntries(controls.map((it) => [it.name, it.value])) : null;
  const holds = searchFor(filter?.q ?? "");
  const matches = sections.flatMap((list) => filterSection(list, filter, holds));
  filterRows(filter, holds, new Set(matches.flatMap(([, match]) => match?.apis ?? [])));
  // One result can be in two groups, as a finding and as a drift.
  if (filter && matches.length <= 2) for (const [element] of matches) element.open = true;
  const count = filter && matches.reduce((sum, [, match]) => sum + match.count, 0);
  byId("matches").textContent = filter ? `${counted(count, "result")} in ${counted(matches.length, "group")}` : "";
  byId("clear").hidden = !filter;
  byId("nothing").hidden = !filter || matches.length > 0;
  document.body.classList.toggle("filtering", Boolean(filter));
  const kept = query();
  kept.delete("section");
  for (const link of all("nav > a")) link.setAttribute("href", link.hash.split("?")[0] + (String(kept) && `?${kept}`));
}

function readAddress() {
  const [, id, parameters] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const wanted = new URLSearchParams(parameters);
  for (const control of controls) {
    const value = wanted.get(control.name) ?? "";
    // A link from another night may name what this page lacks. That matches nothing, rather than everything.
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
    control.value = value;
  }
  const target = id && byId(id);
  for (const list of lists) list.limit = Math.max(list.limit, list.items.indexOf(target) + 1);
  update();
  if (!target) return;
  if (groups.has(target)) target.open = true;
  target.scrollIntoView();
}

// What is typed in one go is one step for Back.
let isTyping = false;
function writeAddress(byTyping = false) {
  const parameters = String(query());
  update();
  history[byTyping && isTyping ? "replaceState" : "pushState"](null, "", `#${parameters && "?"}${parameters}`);
  isTyping = byTyping;
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Pages that are not served securely have no clipboard API.
  const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  byId("copied").textContent = button.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  setTimeout(() => ([button.textContent, byId("copied").textContent] = ["Copy", ""]), 2000);
}

const rows = [...groups.values()].flatMap((group) => group.rows);
for (const [id, values] of [["status", rows.map((row) => row.status)], ["dtype", rows.flatMap((row) => row.dtypes)]]) {
  for (const value of [...new Set(values)].filter(Boolean).sort()) byId(id).add(new Option(value));
}
for (const control of controls) control.addEventListener("input", () => writeAddress(control.name === "q"));
byId("clear").addEventListener("click", () => {
  for (const control of controls) control.value = "";
  writeAddress();
  byId("search").focus();
});
document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  const link = target.closest('a[href^="#"]');
  if (link?.hash.startsWith("#?")) scrollTo(0, 0);
  if (link?.hash === location.hash) readAddress();
});
addEventListener("hashchange", () => {
  isTyping = false;
  readAddress();
});
readAddress();
