// Every page works without this. It adds the theme, local times and a few comforts.
"use strict";

const dark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = () => (document.documentElement.dataset.bsTheme = dark.matches ? "dark" : "light");
setTheme();
dark.addEventListener("change", setTheme);

// Forms read the times that are typed into them in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

const format = (options) => new Intl.DateTimeFormat(undefined, options);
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

function remember(part) {
  carried = [...part.querySelectorAll("[id]")].map((element) => ({
    id: element.id,
    top: element.matches(".output") && atEnd(element) ? Infinity : element.scrollTop,
    checked: element.checked,
    open: element.open,
    typed: element.matches("textarea, select, input:not([type=hidden])") ? element.value : null,
    draft: element.matches("textarea") && element.value.trim(),
    caret: [element.selectionStart, element.selectionEnd],
    focused: element === document.activeElement,
  }));
}

function rescue(text) {
  const label = Object.assign(document.createElement("label"), { className: "note note-warning d-block" });
  const box = Object.assign(document.createElement("textarea"), { className: "form-control mt-2", rows: 5, value: text });
  label.append("What you were writing was not sent. It is kept here for you to copy.", box);
  document.querySelector("main .heading").after(label);
}

function restore() {
  for (const box of document.querySelectorAll(".output:not([data-seen])")) {
    box.dataset.seen = "";
    box.scrollTop = box.scrollHeight;
  }
  for (const was of carried.splice(0)) {
    const element = document.getElementById(was.id);
    if (!element && was.draft) rescue(was.typed);
    if (!element) continue;
    if (was.checked !== undefined) element.checked = was.checked;
    if (was.open !== undefined) element.open = was.open;
    if (was.typed !== null && element.type !== "file") element.value = was.typed;
    if (was.focused) element.focus({ preventScroll: true });
    if (was.focused && was.caret[0] != null) element.setSelectionRange(...was.caret);
    element.scrollTop = Math.min(was.top, element.scrollHeight);
  }
  showTimes();
}

let pressing = false;
addEventListener("pointerdown", () => (pressing = true));
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressing = false));

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  // Not under a click, nor under text that is being selected. The next poll tries again.
  const selection = getSelection();
  const selecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  if (detail.target.id.startsWith("live_") && (pressing || selecting)) detail.shouldSwap = false;
  else remember(detail.target);
});
document.addEventListener("htmx:afterSwap", restore);
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  if (detail.elt.id.startsWith("live_")) {
    document.getElementById("offline").hidden = status > 0 && status < 500;
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copy) {
    const source = document.getElementById(target.dataset.copy);
    source.select();
    // The clipboard API exists only on HTTPS and localhost.
    await (navigator.clipboard?.writeText(source.value) ?? document.execCommand("copy"));
    target.textContent = "Copied";
  }
  if (target.dataset.checkAll) {
    for (const box of document.getElementsByName(target.dataset.checkAll)) box.checked = target.checked;
  }
});

// A draft outlasts a reload, another form being sent, and signing in again. It ends with the tab.
const draftOf = (box) => `draft ${box.form.getAttribute("action") ?? ""} ${box.id}`;
const drafts = (within) => within.querySelectorAll("textarea[data-draft]");
document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea[data-draft]")) sessionStorage.setItem(draftOf(target), target.value);
});

document.addEventListener("submit", (event) => {
  for (const input of event.target.querySelectorAll("[data-max-bytes]")) {
    if (!(input.files[0]?.size > input.dataset.maxBytes)) continue;
    event.preventDefault();
    input.setCustomValidity(`That file is over the limit of ${input.dataset.maxBytes / 2 ** 20} MB.`);
    input.reportValidity();
    return;
  }
  if (event.target.closest(".who")) sessionStorage.clear(); // signing out
  for (const box of drafts(event.target)) sessionStorage.removeItem(draftOf(box));
});

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("time")) document.getElementById("zone-note").textContent = `Times are in your zone, ${zone}, unless they name another.`;
  for (const box of drafts(document)) {
    box.value ||= sessionStorage.getItem(draftOf(box)) ?? "";
    if (box.value) sessionStorage.setItem(draftOf(box), box.value);
  }
  restore();
  setInterval(showTimes, 1000);
  document.querySelector(".is-invalid")?.focus();
});
