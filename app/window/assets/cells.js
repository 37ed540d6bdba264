// The sum of the chosen numbers in a table. Ctrl adds a cell, and Shift all those of a column up to it.

import { all, make, one, within } from "./dom.js";

const NUMBER = /^(-?\d+(?:[.,](\d+))?)(\D*)$/;

/**
 * Nothing unless all are in one unit.
 * @param {string[]} texts
 */
function sumOf(texts) {
  const parts = texts.filter(Boolean).map((text) => NUMBER.exec(text.replace(/(?<=\d)\s(?=\d)/g, "")));
  const unit = parts[0]?.[3];
  if (parts.length < 2 || parts.some((it) => !it || it[3] !== unit)) return "";
  const sum = parts.reduce((total, it) => total + Number(it?.[1].replace(",", ".")), 0);
  const places = Math.min(20, Math.max(...parts.map((it) => it?.[2]?.length ?? 0)));
  return `Сумма: ${sum.toLocaleString("ru", { minimumFractionDigits: places, maximumFractionDigits: places })}${unit}`;
}

/** @param {MouseEvent} event */
function choose(event) {
  const [cell, scroller] = [within(event, "td"), within(event, ".scroller")];
  if (!cell || !scroller) return;
  const column = all(scroller, "td.number").filter((it) => it.offsetLeft === cell.offsetLeft);
  const ends = [column.findIndex((it) => it.matches(".chosen")), column.indexOf(cell)].sort((a, b) => a - b);
  if (!event.ctrlKey && !event.metaKey) all(scroller, ".chosen").forEach((it) => it.classList.remove("chosen"));
  if (event.shiftKey && ends[0] >= 0) column.slice(ends[0], ends[1] + 1).forEach((it) => it.classList.add("chosen"));
  else if (cell.matches(".number")) cell.classList.toggle("chosen");
  one(scroller, ".sum")?.remove();
  const sum = sumOf(all(scroller, ".chosen").map((it) => it.textContent ?? ""));
  if (sum) scroller.append(make("output", { class: "sum" }, sum));
}

export const start = () => document.addEventListener("click", choose);
