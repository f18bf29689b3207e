"use strict";
// Each table that has its data beside it gets filters and sortable headings. Entries are only ever set as text.
const AT_A_TIME = 500;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function numberIn(entry) {
  return parseFloat(entry.replace("inf", "Infinity").replaceAll(",", ""));
}

// Numbers sort by size. Levels sort as they were registered, and other text by the alphabet.
function sortKeys(column) {
  if (column.numeric) return column.entries.map(numberIn);
  const levels = [...new Set(column.entries)];
  if (!column.key) levels.sort();
  const ranks = new Map(levels.map((level, rank) => [level, rank]));
  return column.entries.map((entry) => ranks.get(entry));
}

// Missing values come last in both directions.
function sorted(rows, column, direction) {
  const keys = sortKeys(column);
  const known = rows.filter((row) => !Number.isNaN(keys[row]));
  known.sort((a, b) => direction * (keys[a] - keys[b]) || 0);
  return known.concat(rows.filter((row) => Number.isNaN(keys[row])));
}

function addRows(body, columns, rows) {
  for (const row of rows) {
    const line = add(body, "tr");
    for (const column of columns) {
      const entry = column ? column.entries[row] : String(row + 1);
      const className = !column || column.numeric ? "" : entry.length > 28 ? "text long" : "text";
      add(line, "td", { textContent: entry, className });
    }
  }
}

function makeInteractive(block) {
  const { columns, printed } = JSON.parse(block.querySelector("script").textContent);
  const everyRow = columns[0].entries.map((_, row) => row);
  const filters = new Map();
  let order = everyRow;
  let rows = everyRow;

  const view = add(block, "div", { className: "view" });
  const controls = add(view, "div", { className: "controls" });
  const table = add(add(view, "div", { className: "scroll" }), "table");
  const headings = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  const more = add(view, "button", { className: "more", textContent: "Show more rows", onclick: showMore });

  for (const column of columns) {
    const levels = [...new Set(column.entries)];
    if (column.key && levels.length > 1) addFilter(column, levels);
    const heading = add(headings, "th", { scope: "col", className: column.numeric ? "" : "text" });
    add(heading, "button", { textContent: column.name, onclick: () => sortBy(column, heading) });
  }
  const tally = add(controls, "output");

  function addFilter(column, levels) {
    if (column.numeric) levels.sort((a, b) => numberIn(a) - numberIn(b));
    const menu = add(add(controls, "label", { textContent: `${column.name} ` }), "select");
    for (const text of ["(all)", ...levels]) add(menu, "option", { text });
    menu.onchange = () => {
      if (menu.selectedIndex) filters.set(column, levels[menu.selectedIndex - 1]);
      else filters.delete(column);
      show();
    };
  }

  function sortBy(column, heading) {
    const descending = heading.getAttribute("aria-sort") === "ascending";
    for (const other of headings.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    order = sorted(order, column, descending ? -1 : 1);
    show();
  }

  function show() {
    rows = order.filter((row) => [...filters].every(([column, level]) => column.entries[row] === level));
    tally.textContent = `${rows.length.toLocaleString("en")} of ${everyRow.length.toLocaleString("en")} rows`;
    body.replaceChildren();
    showMore();
  }

  function showMore() {
    addRows(body, columns, rows.slice(body.rows.length, body.rows.length + AT_A_TIME));
    more.hidden = body.rows.length === rows.length;
  }

  // Paper has the same rows in the same order, in panels that fit across it.
  addEventListener("beforeprint", () => {
    for (const panel of block.querySelectorAll(".panels table")) {
      const names = [...panel.tHead.rows[0].cells].map((cell) => cell.textContent);
      const shown = names.map((name) => columns.find((column) => column.name === name));
      panel.tBodies[0].replaceChildren();
      addRows(panel.tBodies[0], shown, rows.slice(0, printed));
    }
    const notes = [...filters].map(([column, level]) => `Only ${column.name} = ${level}.`);
    if (rows.length > printed) notes.push(`The first ${printed} of ${rows.length} rows.`);
    block.querySelector(".selection").textContent = notes.join(" ");
  });

  block.classList.add("interactive");
  show();
}

document.querySelectorAll(".table:has(script)").forEach(makeInteractive);
