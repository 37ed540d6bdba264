// The keyboard. A key is known by its place, so the Russian layout changes nothing.

import { all, one, within } from "./dom.js";
import { searchIn } from "./grid.js";
import { front } from "./tabs.js";

const TEXT = "input:not([type=checkbox]), textarea, select";

/** @param {KeyboardEvent} event */
function combination({ code, ctrlKey, metaKey, shiftKey }) {
  return (ctrlKey || metaKey ? "Ctrl+" : "") + (shiftKey ? "Shift+" : "") + code.replace("NumpadEnter", "Enter");
}

/** @param {HTMLElement} field */
function nextField(field) {
  const fields = all(field.closest(".view") ?? field, "input, select, textarea, button.default").filter((it) => it.checkVisibility());
  fields[fields.indexOf(field) + 1]?.focus();
}

/**
 * What a key does in a form's field, if it does something of its own there.
 * @param {string} keys
 * @param {HTMLInputElement} field
 */
function inField(keys, field) {
  if (keys === "Enter" && !field.matches("textarea")) return () => nextField(field);
  if (keys === "F4") return () => field.showPicker?.();
  if (keys !== "Shift+F4" || field.readOnly) return undefined;
  return () => {
    field.value = "";
    field.dispatchEvent(new Event("input", { bubbles: true }));
  };
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.defaultPrevented || one(document, "dialog[open]")) return;
  const panel = front()?.panel;
  if (event.code === "KeyF" && !event.shiftKey && event.altKey !== event.ctrlKey && panel && one(panel, "[name=in]")) {
    event.preventDefault();
    return searchIn(panel, event.altKey ? undefined : "");
  }
  if (event.altKey) return;
  const [keys, menu] = [combination(event), one(document, ".menu[open]")];
  if (/Insert|Delete/.test(keys) && within(event, TEXT)) return;
  const field = /** @type {HTMLInputElement | null} */ (within(event, `.fields :is(${TEXT})`));
  const selector = `[data-key="${keys}"]`;
  const target = all(panel ?? document, selector).at(-1) ?? one(document, `header ${selector}`);
  const press = target && (() => (target.matches("input") ? target.focus() : target.click()));
  const closeMenu = keys === "Escape" && menu && (() => one(menu, "summary")?.click());
  const act = closeMenu || (field && inField(keys, field)) || press;
  if (!act) return;
  event.preventDefault();
  if (!event.repeat) act();
}
