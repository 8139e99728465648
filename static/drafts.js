// What is typed into a field with `data-draft` outlasts a reload, a failed send and signing in again.
// It ends with the tab, or when a page says that it was sent.
"use strict";

// A browser may deny storage to a page in another site's frame.
let draftStore;
try {
  draftStore = sessionStorage;
} catch {
  draftStore = {};
}

const draftKey = (field, name = field.dataset.draft) => `draft ${name}: ${field.name}`;
const draftFields = (within) => within.querySelectorAll("[data-draft]");

function dropDrafts(within) {
  for (const field of draftFields(within)) delete draftStore[draftKey(field)];
}

function restoreDrafts() {
  for (const field of draftFields(document)) {
    // `data-draft-also` lists the tickets that were merged into this one, whose drafts it takes over.
    const inherited = (field.dataset.draftAlso?.split(" ") ?? []).map((number) => draftKey(field, `reply ${number}`));
    const keys = [draftKey(field), ...inherited];
    const stored = keys.map((key) => draftStore[key]).filter(Boolean).join("\n\n");
    if (!field.value && stored) {
      field.value = stored;
      field.closest("details")?.setAttribute("open", "");
    }
    for (const key of keys) delete draftStore[key];
    if (field.value) draftStore[draftKey(field)] = field.value;
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) draftStore[draftKey(target)] = target.value;
});

document.addEventListener("submit", ({ target }) => {
  if (target.closest(".who")) draftStore.clear?.(); // signing out
});

document.addEventListener("htmx:afterSwap", restoreDrafts);
document.addEventListener("DOMContentLoaded", () => {
  for (const { dataset } of document.querySelectorAll("[data-sent-draft]")) {
    const sent = Object.keys(draftStore).filter((key) => key.startsWith(`draft ${dataset.sentDraft}: `));
    for (const key of sent) delete draftStore[key];
  }
  restoreDrafts();
});
