// Puts an editor in the place of each script's text box. If its library is missing, the box stays.
"use strict";

function addEditor(box) {
  const editor = CodeMirror.fromTextArea(box, {
    mode: "shell",
    theme: "rota",
    lineNumbers: true,
    lineWrapping: true,
    matchBrackets: true,
    // Tab leaves the editor, as it does any other field. Ctrl+] and Ctrl+[ indent.
    extraKeys: { Tab: false, "Shift-Tab": false },
  });
  const input = editor.getInputField();
  const label = box.labels[0];
  label.htmlFor = input.id = `${box.id}-editor`;
  input.ariaLabel = label.textContent; // on a phone it is not an element that a label can name
  for (const name of ["aria-describedby", "aria-invalid"]) input.setAttribute(name, box.getAttribute(name));
  editor.on("change", () => editor.save());
  // It cannot measure itself while its kind of job is not chosen.
  new IntersectionObserver(() => editor.refresh()).observe(editor.getWrapperElement());
  // After Back, the browser puts what was typed into the box.
  addEventListener("pageshow", () => box.value === editor.getValue() || editor.setValue(box.value));
  if (document.querySelector(".is-invalid") === box) editor.focus();
}

if (window.CodeMirror) document.querySelectorAll("[data-editor]").forEach(addEditor);
