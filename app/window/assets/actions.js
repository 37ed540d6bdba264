// What each button does, by its `data-act`.

import { chooseColumns } from "./columns.js";
import * as queries from "./console.js";
import { all, control, make, one, saveFile } from "./dom.js";
import { leave, withKeys } from "./entrance.js";
import { check, edit, formOf, goToField, keepDraft, turnTo } from "./form.js";
import { ask, keep, note, showRemembered, toggleVoice } from "./frame.js";
import { searchIn, selectedRows } from "./grid.js";
import { post, send, upload } from "./server.js";
import { hasUnsaved, loadParts, open } from "./tabs.js";

/** @typedef {import("./tabs.js").Tab} Tab */

/**
 * @param {Tab} tab
 * @param {string} name
 * @param {string} value
 */
function refreshWith(tab, name, value) {
  const input = control(tab.panel, `[name=${name}]`);
  if (input) input.value = value;
  return tab.refresh();
}

/** @param {Tab} tab */
async function close(tab) {
  if (tab.isDirty && formOf(tab)) {
    const answer = await ask("Данные были изменены. Сохранить изменения?", "Да", "Нет", "Отмена");
    if (answer === "Да") await check(tab);
    if (answer !== "Нет" && tab.isDirty) return;
  } else if (tab.isDirty && (await ask("Закрыть без выполнения? Введённое пропадёт.", "Да", "Нет")) !== "Да") {
    return;
  }
  const cancel = one(tab.panel, "[data-step=asking], [data-step=failed]")?.dataset.cancel;
  tab.close();
  if (cancel) await post(cancel);
}

/** @param {Tab} tab */
async function reload(tab) {
  if (tab.view && !formOf(tab)) return tab.refresh();
  const hasChanges = tab.isDirty || one(tab.panel, ".draft:not([hidden])");
  if (hasChanges && (await ask("Перечитать объект? Ваши изменения пропадут.", "Да", "Нет")) !== "Да") return;
  keepDraft(tab, null);
  return tab.load();
}

/**
 * Sends a dialog's files, and then its answers.
 * @param {Tab} tab
 * @param {string} address
 */
async function answer(tab, address) {
  const job = one(tab.panel, ".job");
  if (!job || job.inert || !tab.view?.reportValidity()) return;
  job.inert = true;
  try {
    for (const field of all(job, ".file")) {
      const [chooser, ticket, shown] = [control(field, "[type=file]"), control(field, "[type=hidden]"), one(field, "output")];
      const file = chooser?.files?.[0];
      if (!chooser || !ticket || !shown || !file) continue;
      const bar = make("progress", { "aria-label": file.name });
      shown.replaceChildren(bar);
      ticket.value = await upload(file, (share) => bar.setAttribute("value", String(share))).finally(() => bar.remove());
      Object.assign(chooser, { value: "", required: false });
      shown.textContent = file.name;
    }
    await tab.fetch(await withKeys(tab.view), (html) => tab.show(html), address);
  } finally {
    job.inert = false;
  }
}

/** @param {Tab} tab */
async function exportList(tab) {
  const body = tab.fields();
  body.set("_export", "1");
  saveFile(await (await send(tab.address, body)).blob(), `${tab.title}.xlsx`);
}

/** @type {Record<string, (tab: Tab, argument: string, button: HTMLElement) => unknown>} */
export const actions = {
  activate: (tab) => tab.activate(),
  close,
  reload,
  answer,
  export: exportList,
  open: (_, address) => open(address),
  refresh: (tab) => tab.refresh(),
  print: () => print(),
  sort: (tab, column) => refreshWith(tab, "sort", column),
  columns: (tab) => chooseColumns(tab.panel),
  voice: toggleVoice,
  chat: () => one(document, ".chat")?.toggleAttribute("hidden"),
  check,
  post: (tab) => edit(tab, "post"),
  field: goToField,
  "drop-draft": reload,
  insert: queries.insert,

  unsearch(tab) {
    searchIn(tab.panel, "");
    return refreshWith(tab, "q", "");
  },
  async leave() {
    if (!hasUnsaved() || (await ask("Выйти? Несохранённое пропадёт.", "Да", "Нет")) === "Да") await leave();
  },
  async "post-and-close"(tab) {
    if (await edit(tab, "post")) tab.close();
  },
  async change(tab, change) {
    if (await edit(tab, change)) tab.setDirty(true);
  },
  async page(tab, name) {
    await turnTo(tab, name);
    loadParts(tab.panel);
  },
  async more(tab, count, button) {
    button.toggleAttribute("disabled", true);
    await refreshWith(tab, "_rows", count);
    button.toggleAttribute("disabled", false);
  },
  rows(tab, address) {
    const [chosen, everyRow] = [selectedRows(tab.panel), all(tab.panel, "[data-row]")];
    const rows = chosen.length || everyRow.length !== 1 ? chosen : everyRow;
    if (!rows.length) return note("Сначала выберите строку.");
    open(address, { body: new URLSearchParams(rows.map((row) => ["_row", row.dataset.row ?? ""])) });
  },
  create(tab, address) {
    const namespace = tab.fields().get("ns");
    open(namespace ? `${address}&${new URLSearchParams({ ns: namespace })}` : address);
  },
  reference(_, address, button) {
    const name = control(button.parentElement ?? button, "input")?.value;
    open(name ? `${address}&${new URLSearchParams({ name })}` : address);
  },
  unfile(_, __, button) {
    const field = button.parentElement ?? button;
    all(field, "input, output").forEach((it) => Object.assign(it, { value: "" }));
  },
  async link(tab) {
    await navigator.clipboard.writeText(new URL(tab.address, location.href).href);
    note("Ссылка скопирована.");
  },
  favourite(tab) {
    keep("favourites", tab.title, tab.address);
    note(`В избранном: ${tab.title}`);
  },
  forget(_, title, button) {
    const menu = /** @type {HTMLElement} */ (button.closest("[data-remembered]"));
    keep(menu.dataset.remembered ?? "", title);
    showRemembered(menu);
  },
  "save-query"(tab) {
    const name = control(tab.panel, "[data-query-name]");
    if (!name?.value.trim()) return name?.focus();
    keep("queries", name.value.trim(), queries.textOf(tab)?.value);
    note(`Запрос «${name.value.trim()}» сохранён в этом браузере.`);
  },
  "load-query"(tab, text, button) {
    Object.assign(control(tab.panel, "[data-query-name]") ?? {}, { value: button.dataset.name });
    return queries.load(tab, text);
  },
};
