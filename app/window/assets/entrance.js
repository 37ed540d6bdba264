// Logging in, where the window is served from a cluster. It is a dialog over the page, so nothing that was typed is lost.

import { all, causeOf, make, one, parse, saveFile, within } from "./dom.js";

/** Where the forms and their steps are; nothing in a window on a person's own machine. */
export const entrance = one(document, "meta[name=entrance]")?.getAttribute("content");

/** Whose page this is. Another person gets a new one. */
export const account = entrance ? (localStorage.getItem("account") ?? "") : "";

/** @type {Promise<void> | undefined} */
let entering;

/**
 * @param {string} step
 * @param {URLSearchParams} [body]
 */
async function ask(step, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(entrance + step, { method: "POST", headers, body }).catch(() => undefined);
  if (!response || response.status > 500) throw new Error("Нет связи с узлом. Повторите через минуту.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * What a form would send, with the text of each file that goes as one.
 * @param {HTMLFormElement} form
 */
export async function withKeys(form) {
  const fields = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  for (const chooser of /** @type {HTMLInputElement[]} */ (all(form, "[data-as-text]"))) {
    fields.set(chooser.dataset.asText ?? "", (await chooser.files?.[0]?.slice(0, 8192).text()) ?? "");
  }
  return fields;
}

/**
 * @param {HTMLDialogElement} dialog
 * @param {() => Promise<unknown>} work
 */
async function attempt(dialog, work) {
  const setBusy = (/** @type {boolean} */ isBusy) => {
    all(dialog, "button").forEach((button) => button.toggleAttribute("disabled", isBusy));
    one(dialog, "progress")?.toggleAttribute("hidden", !isBusy);
  };
  setBusy(true);
  const cause = await work().then(() => "", causeOf);
  setBusy(false);
  Object.assign(one(dialog, ".failure") ?? {}, { textContent: cause, hidden: !cause });
}

/** @param {{token: string, account: string, next?: string}} entered */
function keep(entered) {
  // Other tabs wake at the token, and must know by then whose it is.
  localStorage.setItem("account", entered.account);
  localStorage.setItem("token", entered.token);
  if (entered.next) history.replaceState(null, "", entered.next);
}

async function enter() {
  const form = async (byKey = "") => parse(await (await ask("form", new URLSearchParams({ "by-key": byKey }))).text());
  const dialog = /** @type {HTMLDialogElement} */ (make("dialog", { class: "entrance", "aria-label": "Вход" }, await form()));
  const hasEntered = new Promise((resolve) => {
    dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      const sent = /** @type {HTMLFormElement} */ (event.target);
      attempt(dialog, async () => resolve(keep(await (await ask(sent.dataset.step ?? "", await withKeys(sent))).json())));
    });
    // Another tab of the browser has entered.
    addEventListener("storage", (change) => change.key === "token" && change.newValue && setTimeout(resolve));
  });
  /** @type {Blob | undefined} Every copy that a person saves is of one key. */
  let key;
  dialog.addEventListener("click", (event) => {
    const { turn, newKey } = within(event, "button")?.dataset ?? {};
    if (turn !== undefined) attempt(dialog, async () => dialog.replaceChildren(await form(turn))).then(() => one(dialog, "input")?.focus());
    if (newKey) attempt(dialog, async () => saveFile((key ??= await (await ask("new-key")).blob()), newKey));
  });
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
  await hasEntered;
  dialog.remove();
}

/** Returns once this page's person is in again. All the requests that were refused wait for one dialog. */
export function logIn() {
  entering ??= enter().finally(() => (entering = undefined));
  return entering;
}

/** Does not return if somebody else has entered in this browser, since the page and its tabs are not theirs. */
export async function requireSamePerson() {
  if (!entrance || (localStorage.getItem("account") ?? "") === account) return;
  document.body.replaceChildren();
  location.reload();
  await new Promise(() => {});
}

export async function leave() {
  // A node that is out of reach keeps the session, but nobody has its token any more.
  const told = ask("leave").catch(String);
  localStorage.removeItem("token");
  localStorage.removeItem("account");
  await told;
  history.replaceState(null, "", "/");
  await requireSamePerson();
}

addEventListener("storage", ({ key }) => key === "token" && requireSamePerson());
