// A run's log: following its end, remembering whether it wraps, and marking a line to link to.
"use strict";

const byId = (id) => document.getElementById(id);

function scrollToEnd() {
  byId("output").scrollTop = byId("output").scrollHeight;
}

// A reader who is not following keeps the very lines that they are reading, and is told of newer ones.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id !== "live_log" || !detail.shouldSwap || byId("follow")?.checked !== false) return;
  detail.shouldSwap = false;
  byId("newer-output").hidden = false;
}, true);

document.addEventListener("htmx:beforeRequest", (event) => {
  const isTold = byId("follow")?.checked === false && !byId("newer-output").hidden;
  if (event.target.id === "live_log" && isTold) event.preventDefault();
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "live_log" && byId("follow")?.checked) scrollToEnd();
});

document.addEventListener("scroll", ({ target }) => {
  const isInUse = target.id === "output" && !target.querySelector(".marked");
  if (isInUse && byId("follow")) byId("follow").checked = atEnd(target);
}, true);

function markLine(line, address) {
  document.querySelector(".log > .marked")?.classList.remove("marked");
  line?.classList.add("marked");
  history.replaceState(null, "", address);
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "wrap") localStorage.wrap = target.checked;
  if (target.id === "follow" && target.checked) {
    // A page that was opened at one line would go on showing the lines around that one.
    if (byId("output").matches("[data-from-the-top]:not([data-search])")) return location.assign(location.pathname);
    markLine(null, location.pathname);
    scrollToEnd();
  }
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!target.matches(".log:not([data-search]) a[href]") || opensElsewhere) return;
  event.preventDefault();
  markLine(target.parentElement, target.href);
  byId("line").value = target.dataset.line;
  if (byId("follow")) byId("follow").checked = false;
});

document.addEventListener("DOMContentLoaded", () => {
  if (byId("wrap")) byId("wrap").checked = localStorage.wrap !== "false";
  const marked = document.querySelector(".log > .marked");
  if (!marked) return;
  byId("output").scrollTop = marked.offsetTop - byId("output").clientHeight / 2;
  byId("log").scrollIntoView({ behavior: "instant" });
});
