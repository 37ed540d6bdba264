// Choosing a list's rows with the mouse and the keyboard, and keeping them through a refresh.

import { all, control, make, one, within } from "./dom.js";

const ROW = "tr[data-row]";

/** @param {ParentNode} root */
export const selectedRows = (root) => all(root, `${ROW}[aria-selected=true]`);

/**
 * @param {HTMLElement} row
 * @param {{ctrlKey?: boolean, shiftKey?: boolean}} keys
 */
function select(row, { ctrlKey, shiftKey }) {
  const rows = all(row.parentElement ?? row, ROW);
  const [at, anchor] = [rows.indexOf(row), Math.max(0, rows.findIndex((it) => it.ariaSelected === "true"))];
  rows.forEach((it, number) => {
    const isInRange = shiftKey && number >= Math.min(at, anchor) && number <= Math.max(at, anchor);
    const wasSelected = it.ariaSelected === "true";
    it.ariaSelected = String(ctrlKey ? wasSelected !== (it === row) : Boolean(isInRange) || it === row);
  });
  row.focus();
}

/**
 * Notes what a person has done to a part of a page, and gives what repeats it in the part's replacement.
 * @param {HTMLElement} old
 */
export function standing(old) {
  const keys = new Set(selectedRows(old).map((row) => row.dataset.row));
  const scrolls = all(old, ".scroller").map((it) => [it.scrollLeft, it.scrollTop]);
  const stops = "button, a, .scroller";
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const [focusedRow, focusedStop] = [old.contains(focused) && focused.dataset.row, all(old, stops).indexOf(focused)];
  return (/** @type {HTMLElement} */ fresh) => {
    all(fresh, ".scroller").forEach((it, at) => it.scrollTo(scrolls[at]?.[0] ?? 0, scrolls[at]?.[1] ?? 0));
    all(fresh, stops)[focusedStop]?.focus({ preventScroll: true });
    for (const row of all(fresh, ROW)) {
      row.ariaSelected = String(keys.has(row.dataset.row));
      if (row.dataset.row === focusedRow) row.focus({ preventScroll: true });
    }
  };
}

/** The name of the column that was last clicked in each list. */
const clicked = new WeakMap();

/** @param {Event} event */
function noteColumn(event) {
  const [cell, view] = [/** @type {HTMLTableCellElement | null} */ (within(event, "[role=grid] td")), within(event, ".view")];
  if (cell && view) clicked.set(view, all(view, "[role=grid] th:has(button)")[cell.cellIndex]?.textContent);
}

/**
 * Keeps a list's search to a column; an empty name is all of them, and none is the current one.
 * @param {HTMLElement} panel
 * @param {string} [name]
 */
export function searchIn(panel, name = clicked.get(panel.firstElementChild ?? panel) ?? one(panel, "[role=grid] th")?.textContent ?? "") {
  const [search, column] = [control(panel, "[name=q]"), control(panel, "[name=in]")];
  if (!search || !column) return;
  column.value = name ?? "";
  search.placeholder = name ? `В колонке «${name}»` : "Поиск (Ctrl+F)";
  search.focus();
  if (search.value) search.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Offers the toolbar's commands for rows at the pointer.
 * @param {MouseEvent} event
 */
function onContextMenu(event) {
  const [row, panel] = [within(event, ROW), within(event, ".panel")];
  if (!row || !panel || within(event, "a:not(.own)")) return;
  event.preventDefault();
  noteColumn(event);
  if (row.ariaSelected !== "true") select(row, {});
  const menu = make("div", { class: "items context", popover: "manual" });
  const offer = (/** @type {string} */ label, /** @type {() => void} */ act) => menu.append(Object.assign(make("button", { type: "button" }, label), { onclick: act }));
  all(row, "a.own").forEach((link) => {
    // A refresh may replace the row while the menu is open.
    menu.append(make("a", { href: link.getAttribute("href") ?? "" }, "Открыть"));
  });
  all(panel, ".toolbar :is([data-act=rows], [data-act=columns])").forEach((button) => offer(button.textContent ?? "", () => button.click()));
  offer("Найти в этой колонке", () => searchIn(panel));
  document.body.append(menu);
  menu.showPopover();
  const inSight = (/** @type {number} */ at, /** @type {number} */ room) => `${Math.max(0, Math.min(at, room))}px`;
  Object.assign(menu.style, { left: inSight(event.clientX, innerWidth - menu.offsetWidth), top: inSight(event.clientY, innerHeight - menu.offsetHeight) });
  one(menu, "a, button")?.focus();
}

/** @param {Event} event */
function closeContextMenu(event) {
  const menu = one(document, ".context");
  const isEscape = event instanceof KeyboardEvent && event.key === "Escape";
  if (!menu || (event instanceof KeyboardEvent && !isEscape)) return;
  if (isEscape) event.preventDefault();
  menu.remove();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const list = within(event, ".list .scroller");
  if (!list || within(event, "button") || event.ctrlKey || event.altKey || event.metaKey) return;
  const [rows, current] = [all(list, ROW), within(event, ROW)];
  const at = current ? rows.indexOf(current) : -1;
  const target = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 20, PageUp: at - 20, Home: 0, End: Infinity }[event.code];
  if (target !== undefined && rows.length) {
    event.preventDefault();
    select(rows[Math.max(0, Math.min(target, rows.length - 1))], event);
  } else if (current && (event.key === "Enter" || event.code === "F2")) {
    event.preventDefault();
    one(current, "a.own")?.click();
  } else if (event.key.length === 1 && event.key !== " ") {
    control(list.closest(".view") ?? list, "[name=q]")?.focus();
  }
}

/** @param {Event} event */
function onScroll(event) {
  const list = within(event, ".scroller");
  if (list && list.scrollTop + 2 * list.clientHeight > list.scrollHeight) one(list, ".more:enabled")?.click();
}

export function start() {
  ["click", "contextmenu", "keydown"].forEach((name) => document.addEventListener(name, closeContextMenu));
  document.addEventListener("contextmenu", onContextMenu);
  document.addEventListener("click", noteColumn);
  document.addEventListener("keydown", onKey);
  document.addEventListener("scroll", onScroll, true);
  document.addEventListener("click", (event) => {
    const row = within(event, ROW);
    if (row && !within(event, "a, button")) select(row, event);
  });
  document.addEventListener("dblclick", (event) => {
    const row = within(event, "a, button") ? null : within(event, ".report tbody, tr");
    if (row) one(row, "a.own")?.click();
  });
}
