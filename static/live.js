// Keeps the reader's place, focus and typing while htmx redraws the live parts of a page.
"use strict";

// A live part is replaced whole. What the reader did to the old one is carried over.
let carried = [];
const atEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 30;

const FIELDS = "textarea, select, input:not([type=hidden], [readonly])";
const CARRIERS = `[id], details, [role=region], ${FIELDS}`;
const FOCUSABLE = "a, button, summary";

// What an element is known by from one drawing to the next.
function keyOf(element) {
  if (element.id) return element.id;
  if (element.matches("a")) return `link ${element.getAttribute("href")}`;
  if (element.matches("summary")) return `summary ${keyOf(element.parentElement)}`;
  if (element.matches("button")) return `button ${element.form?.getAttribute("action")} ${element.textContent}`;
  if (element.matches("[role=region]")) return `region ${element.ariaLabel}`;
  if (element.matches("details")) return `fold ${element.querySelector("summary")?.textContent}`;
  const choice = element.matches("[type=checkbox], [type=radio]") ? element.value : "";
  return `field ${element.form?.getAttribute("action")} ${element.name} ${choice}`;
}

function remember(part) {
  carried = [...part.querySelectorAll(`${CARRIERS}, :focus`)].map((element) => ({
    element,
    key: keyOf(element),
    top: element.matches(".output") && atEnd(element) ? Infinity : element.scrollTop,
    left: element.scrollLeft,
    caret: [element.selectionStart, element.selectionEnd],
    checked: element.checked, // read now, as a new radio button unchecks the old one in its group
    focused: element === document.activeElement,
    error: element.matches(".is-invalid") && document.getElementById(element.getAttribute("aria-describedby")),
  }));
}

// A choice that is no longer offered stays chosen, or the form would quietly send another.
function carryChoice(old, select) {
  const chosen = old.selectedOptions[0];
  if (!chosen) return;
  if (![...select.options].some((option) => option.value === chosen.value)) {
    const gone = " (no longer available)";
    select.add(new Option(chosen.text.replace(gone, "") + gone, chosen.value));
  }
  select.value = chosen.value;
}

function carryValue(old, field, checked) {
  // A field that still shows its `data-saved` value is untouched, so it follows what is saved.
  if (old.value === old.dataset.saved || field.type === "file") return;
  if (field.matches("select")) carryChoice(old, field);
  else if (field.matches("[type=checkbox], [type=radio]")) field.checked = checked;
  else field.value = old.value;
}

// A poll knows nothing of the form that was refused, so it draws the field with no error.
function carryError(notes, field) {
  field.classList.add("is-invalid");
  field.setAttribute("aria-invalid", "true");
  document.getElementById(notes.id)?.replaceWith(notes);
}

function restore() {
  for (const box of document.querySelectorAll(".output:not([data-seen], [data-from-the-top])")) {
    box.dataset.seen = "";
    box.scrollTop = box.scrollHeight;
  }
  const candidates = carried.length ? [...document.querySelectorAll(`main :is(${CARRIERS}, ${FOCUSABLE})`)] : [];
  const drawn = new Map(candidates.map((each) => [keyOf(each), each]));
  for (const { element: old, ...was } of carried.splice(0)) {
    let element = drawn.get(was.key);
    if (!element) continue;
    if (old.validity?.badInput) {
      // A date that is half typed has no value to copy, so the field itself is kept.
      element.replaceWith(old);
      element = old;
    } else if (element.matches(FIELDS)) carryValue(old, element, was.checked);
    if (element.matches("textarea")) element.style.height = old.style.height;
    if (element.matches("details")) element.open = old.open;
    if (was.error) carryError(was.error, element);
    if (was.focused) element.focus({ preventScroll: true });
    if (was.focused && was.caret[0] != null) element.setSelectionRange(...was.caret);
    if (was.top || element.matches(".output")) element.scrollTop = Math.min(was.top, element.scrollHeight);
    if (was.left) element.scrollLeft = was.left;
  }
  showTimes();
}

let pressing = false;
addEventListener("pointerdown", () => (pressing = true));
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressing = false));

// An open list or date picker cannot be carried over, so a refresh waits a while for the choice.
const CHOOSING_MS = 10_000;
let choosingUntil = 0;
for (const name of ["pointerdown", "keydown"]) {
  addEventListener(name, ({ target }) => {
    choosingUntil = target.matches?.("select, [type^=date]") ? Date.now() + CHOOSING_MS : 0;
  });
}
addEventListener("change", ({ target }) => {
  if (target.matches("select")) choosingUntil = 0;
});
const isChoosingIn = (part) =>
  Date.now() < choosingUntil && part.querySelector("select:focus, [type^=date]:focus-within");

const isPoll = ({ target, requestConfig }) => target.id.startsWith("live_") && requestConfig.elt === target;

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  // Not under a click, nor under text that is being selected. The next poll tries again.
  const selection = getSelection();
  const selecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  // Rows that are ticked in a list that moves must not be pushed off its page.
  const isTicking = detail.target.querySelector("[data-holds-still]:checked");
  const busy = pressing || selecting || isChoosingIn(detail.target) || isTicking;
  if (isPoll(detail) && busy) detail.shouldSwap = false;
  else remember(detail.target);
});
document.addEventListener("htmx:afterSwap", restore);
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  if (detail.elt.id.startsWith("live_")) {
    document.getElementById("offline").hidden = status > 0 && status < 400;
  }
});

// What a page shows must not stay on screen once it is erased, or closed to this reader.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target: part, xhr } = detail;
  if (!part.id.startsWith("live_") || ![403, 404].includes(xhr.status)) return;
  // A proxy may answer 404 while Rota restarts. Only Rota's own answers have this header.
  if (!xhr.getResponseHeader("X-Correlation-Id")) return;
  detail.isError = false;
  dropDrafts(part);
  location.replace(part.getAttribute("hx-get"));
});

// A link with `data-sets-address` redraws one part, and the page's address follows it.
document.addEventListener("htmx:beforeRequest", ({ target }) => {
  if ("setsAddress" in target.dataset) history.replaceState(null, "", target.getAttribute("href"));
});

document.addEventListener("DOMContentLoaded", restore);
