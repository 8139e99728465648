// The search box: its shortcuts, and the arrow keys among its suggestions.
"use strict";

const searchBox = document.getElementById("search-box");

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest?.("input, textarea, select, [contenteditable]");
  const withControl = event.ctrlKey || event.metaKey;
  if (!searchBox || !(withControl ? event.key === "k" : event.key === "/" && !isTyping)) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});

searchBox?.form.addEventListener("keydown", (event) => {
  const stops = [searchBox, ...searchBox.form.querySelectorAll("a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  } else if (event.key === "Escape") {
    searchBox.focus();
    document.getElementById("search-suggestions").replaceChildren();
  }
});

// Safari gives a clicked link no focus, so the suggestions would close before the click arrived.
document.getElementById("search-suggestions")?.addEventListener("mousedown", (event) => event.preventDefault());
