// What is entered in a field with `data-draft` outlasts a reload, a failed send and signing in again.
// It ends with the tab, or when a page says that it was sent. A draft's name is a word and, if it is
// about a ticket, that ticket's number.
"use strict";

// A browser may deny storage to a page in another site's frame.
let draftStore;
try {
  draftStore = sessionStorage;
} catch {
  draftStore = {};
}

const draftKey = (field, name = field.dataset.draft) => `draft ${name}: ${field.name}`;
const draftFields = (within) => [...within.querySelectorAll("[data-draft]")];
const ticketOf = (key) => key.match(/^draft \w+ (\d+): /)?.[1];
const keysAbout = (ticket) => Object.keys(draftStore).filter((key) => ticketOf(key) === ticket);

function dropKeys(keys) {
  for (const key of keys) delete draftStore[key];
}

function dropDrafts(within) {
  dropKeys(draftFields(within).map((field) => draftKey(field)));
}

// Around a field, `data-draft-also` lists the tickets that were merged into its own, whose drafts it takes over.
function inheritDrafts(field) {
  const kind = field.dataset.draft.split(" ")[0];
  for (const ticket of field.closest("[data-draft-also]")?.dataset.draftAlso.match(/\d+/g) ?? []) {
    const key = draftKey(field, `${kind} ${ticket}`);
    if (draftStore[key]) draftStore[draftKey(field)] = [draftStore[draftKey(field)], draftStore[key]].filter(Boolean).join("\n\n");
    delete draftStore[key];
  }
}

// No page can choose a file for the user, so only the names are kept, for a warning.
function warnOfLostFiles(field) {
  const names = !field.files.length && draftStore[draftKey(field)];
  field.parentElement.querySelector(".lost-files")?.remove();
  if (!names) return;
  const textContent = `No longer attached, as the page was loaded again: ${names}. Choose again what you want to send.`;
  field.after(Object.assign(document.createElement("div"), { className: "lost-files note note-warning mt-2 mb-0", textContent }));
}

// The stored draft wins over the page's own value, which a reload may have sent again from earlier.
function restoreDraft(field) {
  inheritDrafts(field);
  const stored = draftStore[draftKey(field)];
  if (field.type === "file") return warnOfLostFiles(field);
  if (stored === undefined || stored === field.value) return;
  field.value = stored;
  if (stored) field.closest("details")?.setAttribute("open", "");
}

function keysWithNoField(ticket) {
  const inUse = draftFields(document).map((field) => draftKey(field));
  return keysAbout(ticket).filter((key) => !inUse.includes(key));
}

// `data-unsent` marks where to show a ticket's drafts once the page has no field for them.
function showUnsent(place) {
  const keys = keysWithNoField(place.dataset.unsent).filter((key) => !key.endsWith(": file") && draftStore[key].trim());
  place.hidden = !keys.length;
  place.querySelector(".as-typed").textContent = keys.map((key) => draftStore[key]).join("\n\n");
}

function restoreDrafts() {
  for (const { dataset } of document.querySelectorAll("[data-erased]")) dropKeys(keysAbout(dataset.erased));
  draftFields(document).forEach(restoreDraft);
  document.querySelectorAll("[data-unsent]").forEach(showUnsent);
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.draft) return;
  draftStore[draftKey(target)] = target.files ? [...target.files].map((file) => file.name).join(", ") : target.value;
  if (target.files) warnOfLostFiles(target);
});

document.addEventListener("click", ({ target }) => {
  const place = target.matches("button") && target.closest("[data-unsent]");
  if (!place) return;
  dropKeys(keysWithNoField(place.dataset.unsent));
  restoreDrafts();
});

document.addEventListener("submit", ({ target }) => {
  if (target.closest(".who")) draftStore.clear?.(); // signing out
});

document.addEventListener("htmx:afterSwap", restoreDrafts);
document.addEventListener("DOMContentLoaded", () => {
  for (const mark of document.querySelectorAll("[data-sent-draft]")) {
    // Going back shows a page again, and must not drop what has been written since.
    const seen = `sent ${mark.dataset.page} ${mark.dataset.sentDraft}`;
    if (draftStore[seen]) continue;
    dropKeys(Object.keys(draftStore).filter((key) => key.startsWith(`draft ${mark.dataset.sentDraft}: `)));
    draftStore[seen] = "yes";
  }
  restoreDrafts();
});

// After Back, the browser shows a form as it was left, even though it has been sent.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const { form } of draftFields(document)) form.reset();
  restoreDrafts();
});
