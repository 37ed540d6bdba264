// What surrounds the tabs: notes, questions, remembered links and the accounting department.

import { all, make, one, parse, recall, remember } from "./dom.js";
import { post } from "./server.js";

const NOTE_MS = 6000;
const CHAT_MS = 45000;
const CHAT_LINES = 30;
const REMEMBERED = 30;

/** @param {string} text */
export function note(text) {
  const element = make("p", { class: "note" }, text);
  one(document, ".notes")?.append(element);
  setTimeout(() => element.remove(), NOTE_MS);
}

/**
 * Gives the answer that was chosen; Esc gives an empty one.
 * @param {string | HTMLElement} question
 * @param {string[]} answers
 * @returns {Promise<string>}
 */
export function ask(question, ...answers) {
  const buttons = answers.map((answer, at) => make("button", at ? {} : { class: "default" }, answer));
  const content = [make("div", {}, question), make("div", { class: "toolbar" }, ...buttons)];
  const dialog = /** @type {HTMLDialogElement} */ (make("dialog", { "aria-label": content[0].textContent ?? "" }, ...content));
  buttons.forEach((button, at) => button.addEventListener("click", () => dialog.close(answers[at])));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

/**
 * A list of `favourites`, `history` or `queries`: titles with addresses or texts, the newest first.
 * @param {string} list
 */
const entries = (list) => recall(list, /** @type {[string, string][]} */ ([]));

/**
 * With no value, the entry of this title goes.
 * @param {string} list
 * @param {string} title
 * @param {string} [value]
 */
export function keep(list, title, value) {
  const others = entries(list).filter(([own]) => own !== title);
  const kept = value === undefined ? others : [[title, value], ...others];
  remember(list, list === "history" ? kept.slice(0, REMEMBERED) : kept);
}

/** @param {HTMLElement} menu Its `data-remembered` names the list. */
export function showRemembered(menu) {
  const list = menu.dataset.remembered ?? "";
  const row = (/** @type {[string, string]} */ [title, value]) => {
    const entry =
      list === "queries"
        ? make("button", { type: "button", "data-act": "load-query", "data-argument": value, "data-name": title }, title)
        : make("a", { href: value }, title);
    const forget = { type: "button", class: "icon", "data-act": "forget", "data-argument": title, "aria-label": `Убрать: ${title}` };
    return make("div", { class: "entry" }, entry, make("button", forget, "×"));
  };
  const rows = entries(list).map(row);
  menu.replaceChildren(...(rows.length ? rows : [make("p", { class: "quiet" }, "Здесь пока пусто.")]));
}

export function toggleVoice() {
  const isSilent = document.body.classList.toggle("silent");
  remember("silent", isSilent);
  note(isSilent ? "Бухгалтерия молчит." : "Бухгалтерия снова с вами.");
}

/** @param {string} address */
export function startVoice(address) {
  document.body.classList.toggle("silent", recall("silent", false));
  const [lines, lunch] = [one(document, ".chat .lines"), one(document, ".lunch")];
  const listen = async () => {
    const body = new URLSearchParams({ _first: lines?.firstChild ? "" : "1" });
    const said = parse(await post(address, body).catch(() => ""));
    if (!lines || !lunch) return;
    lunch.textContent = one(said, ".lunch")?.textContent ?? "";
    lunch.hidden = !lunch.textContent;
    lines.replaceChildren(...[...lines.children, ...all(said, ".line")].slice(-CHAT_LINES));
    lines.scrollTop = lines.scrollHeight;
  };
  listen();
  setInterval(listen, CHAT_MS);
}
