// Puts a saved reply at the cursor without leaving the page, so that chosen files stay chosen.
"use strict";

let isFetching = false;

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-saved-replies]");
  const chosen = button?.form.elements.saved_reply;
  if (!button) return;
  event.preventDefault();
  if (!chosen.value) return event.detail > 1 || chosen.focus();
  if (isFetching) return; // a double click
  isFetching = true;
  const id = button.form.elements.text.id;
  const address = button.dataset.savedReplies.replace(/0$/, chosen.value);
  const response = await fetch(address, { redirect: "error" }).catch(() => null);
  const text = await response?.text().catch(() => null);
  isFetching = false;
  if (!response?.ok || text === null) {
    chosen.setCustomValidity("That saved reply could not be loaded. Try again, or load the page again.");
    chosen.reportValidity();
    return;
  }
  const box = document.getElementById(id); // the page may have been refreshed meanwhile
  box.setRangeText(text, box.selectionEnd, box.selectionEnd, "end");
  box.form.elements.saved_reply.value = "";
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
});
