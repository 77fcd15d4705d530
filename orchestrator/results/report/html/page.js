// Colours a diff when it is first opened. Doing so for thousands beforehand would make the page slow to open.
document.addEventListener("toggle", (event) => {
  const diff = event.target.querySelector(".diff:not(.coloured)");
  if (!diff) return;
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = document.createDocumentFragment();
  for (const text of diff.textContent.split(/(?<=\n)/)) {
    const line = document.createElement("span");
    line.textContent = text;
    line.className = kinds[text[0]] ?? "";
    lines.append(line);
  }
  diff.replaceChildren(lines);
  diff.classList.add("coloured");
}, true);
