// Hiding and resizing a list's columns. The browser remembers both, for each list.

import { all, make, one, recall, remember, within } from "./dom.js";
import { ask } from "./frame.js";

const EDGE_PX = 6;
const NARROWEST_PX = 40;

/** @typedef {Record<string, number>} Widths By the columns' names; 0 hides one. */

/** @param {Element} inside */
function listOf(inside) {
  const { pathname, searchParams } = new URL(/** @type {HTMLElement | null} */ (inside.closest(".view"))?.dataset.address ?? "", location.href);
  return `columns ${pathname} ${searchParams.get("kind") ?? ""}`;
}

/** @param {HTMLElement} table */
const widthsOf = (table) => recall(listOf(table), /** @type {Widths} */ ({}));

/** @param {HTMLElement} table */
function arrange(table, widths = widthsOf(table)) {
  all(table, "th").forEach((heading, at) => {
    const width = widths[heading.textContent ?? ""];
    const size = width ? `${width}px` : "";
    if (heading.hidden === (width === 0) && heading.style.width === size) return;
    for (const cell of all(table, `tr > :nth-child(${at + 1})`)) {
      cell.hidden = width === 0;
      cell.classList.toggle("sized", Boolean(width));
      Object.assign(cell.style, { width: size, minWidth: size, maxWidth: size });
    }
  });
}

/** @param {HTMLElement} panel */
export async function chooseColumns(panel) {
  const table = one(panel, "[role=grid]");
  if (!table) return;
  const [widths, names] = [widthsOf(table), all(table, "th:has(button)").map((it) => it.textContent ?? "")];
  const boxes = names.map((name) => Object.assign(make("input", { type: "checkbox" }), { checked: widths[name] !== 0 }));
  const question = make("div", { class: "choices" }, "Какие колонки показывать:", ...boxes.map((box, at) => make("label", {}, box, " ", names[at])));
  const answer = await ask(question, "ОК", "Стандартные настройки", "Отмена");
  if (!answer || answer === "Отмена") return;
  names.forEach((name, at) => {
    if (!boxes[at].checked) widths[name] = 0;
    else if (!widths[name]) delete widths[name];
  });
  remember(listOf(panel.firstElementChild ?? panel), answer === "ОК" && boxes.some((box) => box.checked) ? widths : null);
  all(panel, "[role=grid]").forEach((fresh) => arrange(fresh));
}

/** @param {PointerEvent} start */
function resize(start) {
  const [heading, table] = [within(start, "[role=grid] th"), within(start, "[role=grid]")];
  const box = heading?.getBoundingClientRect();
  if (!heading || !table || !box || box.right - start.clientX > EDGE_PX) return;
  const [widths, list, dragging] = [widthsOf(table), listOf(table), new AbortController()];
  const move = (/** @type {PointerEvent} */ { clientX }) => {
    widths[heading.textContent ?? ""] = Math.max(NARROWEST_PX, Math.round(box.width + clientX - start.clientX));
    arrange(table, widths);
    remember(list, widths);
  };
  start.preventDefault();
  addEventListener("pointermove", move, { signal: dragging.signal });
  ["pointerup", "pointercancel"].forEach((end) => addEventListener(end, () => dragging.abort(), { signal: dragging.signal }));
}

export function start() {
  document.addEventListener("pointerdown", resize);
  const arrangeAll = () => all(document, ".views [role=grid]").forEach((table) => arrange(table));
  new MutationObserver(arrangeAll).observe(one(document, ".views") ?? document, { childList: true, subtree: true });
}
