// Every page works without this. It adds the theme, local times and a few comforts.
"use strict";

const dark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = () => (document.documentElement.dataset.bsTheme = dark.matches ? "dark" : "light");
setTheme();
document.documentElement.classList.add("scripted");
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

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".action-menu[open]")) menu.open = menu === except;
}

document.addEventListener("focusin", ({ target }) => closeMenus(target.closest(".action-menu")));
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest?.(".action-menu")?.querySelector("summary").focus();
  closeMenus();
});

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copy) {
    const source = document.getElementById(target.dataset.copy);
    source.select();
    // The clipboard API exists only on HTTPS and localhost.
    await (navigator.clipboard?.writeText(source.value) ?? document.execCommand("copy"));
    target.textContent = "Copied";
  }
  if ("close" in target.dataset) {
    target.closest(".notice").remove();
    document.getElementById("main").focus({ preventScroll: true });
  }
  closeMenus(target.closest(".action-menu"));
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

// So that the address of a filtered list holds only the filters that are in use.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!("dropsEmptyFields" in target.dataset)) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("time")) document.getElementById("zone-note").textContent = `Times are in your zone, ${zone}, unless they name another.`;
  for (const field of document.getElementsByName("reader_zone")) field.value = zone;
  setInterval(showTimes, 1000);
  document.querySelector(".is-invalid")?.focus();
});
