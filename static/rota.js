// Every page works without this. It adds the theme, local times and a few comforts.
"use strict";

const dark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = () => (document.documentElement.dataset.bsTheme = dark.matches ? "dark" : "light");
setTheme();
dark.addEventListener("change", setTheme);

// Forms read the times that are typed into them in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

// The sentences around a date are in English, so the date is too, in the reader's own kind if they have one.
const locale = navigator.languages.find((tag) => /^en(-|$)/i.test(tag)) ?? "en-GB";
const format = (options) => new Intl.DateTimeFormat(locale, options);
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }; // as schedules and rotas are written
const formats = {
  today: format({ ...clock, second: "2-digit" }),
  thisYear: format({ day: "numeric", month: "short", ...clock, second: "2-digit" }),
  anyYear: format({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" }),
  full: format({ dateStyle: "full", timeStyle: "long" }),
  minute: format(clock),
  dayAndMinute: format({ weekday: "long", day: "numeric", month: "short", ...clock }),
};
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

function fromNow(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const units = [["day", 86400, 2], ["hour", 3600, 2], ["minute", 60, 1], ["second", 1, 1]];
  const unit = units.find(([, size, least]) => Math.abs(seconds) >= size * least);
  return unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "now";
}

function elapsed(moment) {
  const seconds = Math.floor(Math.abs(Date.now() - moment) / 1000);
  const two = (number) => String(number).padStart(2, "0");
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}:` : "";
  return `${hours}${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
}

function wording(moment, style) {
  const now = new Date();
  const today = moment.toDateString() === now.toDateString();
  if (style === "relative") return fromNow(moment);
  if (style === "elapsed") return elapsed(moment);
  if (style === "minute") return formats[today ? "minute" : "dayAndMinute"].format(moment);
  const thisYear = moment.getFullYear() === now.getFullYear();
  const exact = formats[today ? "today" : thisYear ? "thisYear" : "anyYear"].format(moment);
  return style === "exact" ? exact : `${exact} (${fromNow(moment)})`;
}

function showTimes() {
  for (const element of document.querySelectorAll("time[data-style]")) {
    const moment = new Date(element.dateTime);
    const text = wording(moment, element.dataset.style);
    if (element.textContent !== text) element.textContent = text;
    element.title ||= formats.full.format(moment);
  }
}

// A live part is replaced whole. What the reader did to the old one is carried over.
let carried = [];
const atEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 30;

const FIELDS = "textarea, select, input:not([type=hidden], [readonly])";
const carriers = (within) => [...within.querySelectorAll(`[id], details, ${FIELDS}`)];

// What an element is known by from one drawing to the next.
function keyOf(element) {
  if (element.id) return element.id;
  if (element.matches("details")) return `fold ${element.querySelector("summary")?.textContent}`;
  const choice = element.matches("[type=checkbox], [type=radio]") ? element.value : "";
  return `field ${element.form?.getAttribute("action")} ${element.name} ${choice}`;
}

function remember(part) {
  carried = carriers(part).map((element) => ({
    element,
    key: keyOf(element),
    top: element.matches(".output") && atEnd(element) ? Infinity : element.scrollTop,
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
  for (const box of document.querySelectorAll(".output:not([data-seen])")) {
    box.dataset.seen = "";
    box.scrollTop = box.scrollHeight;
  }
  const drawn = new Map(carried.length ? carriers(document).map((each) => [keyOf(each), each]) : []);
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
    element.scrollTop = Math.min(was.top, element.scrollHeight);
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

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  // Not under a click, nor under text that is being selected. The next poll tries again.
  const selection = getSelection();
  const selecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  const busy = pressing || selecting || isChoosingIn(detail.target);
  if (detail.target.id.startsWith("live_") && busy) detail.shouldSwap = false;
  else remember(detail.target);
});
document.addEventListener("htmx:afterSwap", restore);
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  if (detail.elt.id.startsWith("live_")) {
    document.getElementById("offline").hidden = status > 0 && status < 500;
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

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copy) {
    const source = document.getElementById(target.dataset.copy);
    source.select();
    // The clipboard API exists only on HTTPS and localhost.
    await (navigator.clipboard?.writeText(source.value) ?? document.execCommand("copy"));
    target.textContent = "Copied";
  }
  if (target.dataset.addRow) {
    const row = document.getElementById(target.dataset.addRow);
    row.insertAdjacentHTML("beforebegin", row.innerHTML.replaceAll("NUMBER", row.dataset.next++));
    row.previousElementSibling.querySelector("input").focus();
  }
  if (target.dataset.checkAll) {
    for (const box of document.getElementsByName(target.dataset.checkAll)) box.checked = target.checked;
  }
});

function problemWithFiles({ files, dataset }) {
  const sizes = [...files].map((file) => file.size);
  const tooLarge = [...files].find((file) => file.size > dataset.maxBytes);
  if (tooLarge) return `The file ${tooLarge.name} is over the limit of ${dataset.maxBytes / 2 ** 20} MB.`;
  if (files.length > dataset.maxFiles) return `Choose at most ${dataset.maxFiles} files at a time.`;
  const isTooMuch = sizes.reduce((sum, size) => sum + size, 0) > dataset.maxTotal;
  return isTooMuch ? `Send at most ${dataset.maxTotal / 2 ** 20} MB of files at a time.` : "";
}

document.addEventListener("submit", (event) => {
  for (const input of event.target.querySelectorAll("[data-max-bytes]")) {
    input.setCustomValidity(problemWithFiles(input));
    if (!input.reportValidity()) return event.preventDefault();
  }
});

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("time")) document.getElementById("zone-note").textContent = `Times are in your zone, ${zone}, unless they name another.`;
  for (const field of document.getElementsByName("reader_zone")) field.value = zone;
  restore();
  setInterval(showTimes, 1000);
  document.querySelector(".is-invalid")?.focus();
});
