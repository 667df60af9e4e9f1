"use strict";
document.documentElement.classList.add("scripted");
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const controls = ["search", "section", "status", "cell"].map(byId).filter(Boolean);
const chosen = (id) => byId(id)?.value.trim() ?? "";

const texts = new WeakMap();
function holds(element, words) {
  if (words.length && !texts.has(element)) texts.set(element, searchableText(element));
  return words.every((word) => texts.get(element).includes(word));
}

// Without the labels and commands that every group has.
function searchableText(element) {
  const parts = all(".apis, .chip, pre, p, .other > summary", element);
  return (parts.length ? parts : [element]).map((part) => part.textContent).join("\n").toLowerCase();
}

const lists = all(".paged").map((element) => {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "more" });
  const list = { element, button, items: all(".item", element), limit: Number(element.dataset.page) };
  button.addEventListener("click", () => {
    list.limit += 200;
    update();
  });
  element.append(button);
  return list;
});

function isWanted(group, list) {
  return (
    [list.element.id, ""].includes(chosen("section")) &&
    [group.dataset.status, ""].includes(chosen("status")) &&
    (!chosen("cell") || group.dataset.cells.split(" ").includes(chosen("cell")))
  );
}

// A search for a case or an id should show that case, not only its group.
function pointAtCases(group, words) {
  const others = all(".other", group);
  const found = words.length ? others.filter((other) => holds(other, words)) : [];
  const standOut = found.length < others.length || !holds(group.querySelector(".case"), words) ? found : [];
  for (const other of others) other.classList.toggle("found", standOut.includes(other));
  if (standOut.length) group.querySelector(".others").open = true;
  if (standOut.length === 1) standOut[0].open = true;
}

function update() {
  const words = chosen("search").toLowerCase().split(/\s+/).filter(Boolean);
  const isFiltering = controls.some((control) => chosen(control.id));
  const matching = [];
  for (const list of lists) {
    const isGroups = list.element.classList.contains("groups");
    const items = list.items.filter((item) => (!isGroups || isWanted(item, list)) && holds(item, words));
    const shown = new Set(items.slice(0, isFiltering && isGroups ? Math.max(list.limit, 50) : list.limit));
    for (const item of list.items) item.hidden = !shown.has(item);
    list.button.hidden = shown.size === items.length;
    list.button.textContent = `Show more ${list.element.dataset.noun} (${(items.length - shown.size).toLocaleString("en")} left)`;
    list.element.hidden = isFiltering && !items.length;
    if (isGroups) matching.push(...items);
  }
  for (const group of matching) if (!group.hidden) pointAtCases(group, words);
  if (isFiltering && matching.length === 1) matching[0].open = true;
  document.body.classList.toggle("filtering", isFiltering);
  if (byId("plots")) byId("plots").hidden = all(".plot").every((plot) => plot.hidden);
  byId("matches").textContent = isFiltering ? `${matching.length.toLocaleString("en")} group${matching.length === 1 ? "" : "s"}` : "";
  byId("clear").hidden = !isFiltering;
  byId("nothing").hidden = !isFiltering || matching.length > 0;
}

function clear() {
  for (const control of controls) control.value = "";
  update();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Pages that are not served securely have no clipboard API.
  const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const status of [...new Set(all(".group").map((group) => group.dataset.status))].sort()) {
  byId("status").add(new Option(status, status));
}
for (const control of controls) control.addEventListener("input", update);
document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  if (target.closest("#clear, nav a")) clear();
  if (target.dataset.cell) {
    byId("cell").value = target.dataset.cell;
    update();
    scrollTo(0, 0);
  }
});
update();
