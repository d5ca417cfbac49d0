"use strict";
const table = document.getElementById("table");
const rows = [...table.tBodies[0].rows];
const headings = [...table.tHead.rows[0].cells];
const search = document.getElementById("search");
const selects = [...document.querySelectorAll("#filters select")];
const collator = new Intl.Collator("en", { numeric: true });

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const texts = [...row.cells].map((cell) => cell.textContent);
    const line = texts.join(" ").toLowerCase();
    const chosen = selects.every((s) => !s.value || s.value === texts[s.dataset.column]);
    row.hidden = !chosen || !words.every((word) => line.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").value = `${shown} of ${rows.length} cells`;
}

// Numbers sort by their unrounded value, and empty cells come last either way.
function compare(a, b, sign) {
  if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
  if ("key" in a.dataset) return sign * (a.dataset.key - b.dataset.key);
  return sign * collator.compare(a.textContent, b.textContent);
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  rows.sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex], sign));
  table.tBodies[0].replaceChildren(...rows);
}

document.getElementById("filters").addEventListener("input", filter);
for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
