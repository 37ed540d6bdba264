// Builds the frame, and hands each event to its module.

import { actions } from "./actions.js";
import * as cells from "./cells.js";
import * as columns from "./columns.js";
import * as queries from "./console.js";
import { all, causeOf, cluster, make, one, parse, within } from "./dom.js";
import { edit, formOf, restoreDraft } from "./form.js";
import { showRemembered, startVoice } from "./frame.js";
import * as grid from "./grid.js";
import { onKey } from "./keys.js";
import { post } from "./server.js";
import * as tabs from "./tabs.js";

const TYPING_MS = 200;
let typing = 0;

/**
 * Does something for the tab of an event, which then shows any failure.
 * @param {Event} event
 * @param {(tab: tabs.Tab) => unknown} work
 */
async function forTab(event, work) {
  const tab = tabs.tabOf(/** @type {Element} */ (event.target)) ?? tabs.front();
  try {
    if (tab) await work(tab);
  } catch (error) {
    tab?.fail(error);
  }
}

/** @param {MouseEvent} event */
function onClick(event) {
  const [button, link] = [within(event, "[data-act]"), within(event, "a[href^='/']:not([download])")];
  const staysOpen = (button || link) && button?.dataset.act !== "forget" ? null : within(event, ".menu");
  all(document, ".menu[open]").forEach((menu) => menu.toggleAttribute("open", menu === staysOpen));
  if (button) forTab(event, (tab) => actions[button.dataset.act ?? ""](tab, button.dataset.argument ?? "", button));
  const address = link?.getAttribute("href");
  const isOfThisCluster = address && (new URL(address, location.href).searchParams.getAll("at").at(-1) ?? "") === cluster;
  if (isOfThisCluster && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    tabs.open(address, { title: link?.textContent ?? undefined });
  }
}

/** @param {Event} event */
function onInput(event) {
  const input = /** @type {HTMLInputElement} */ (event.target);
  const { refreshes, adds, redraws } = input.dataset;
  forTab(event, async (tab) => {
    const [form, piece] = [formOf(tab), within(event, "[data-piece]")];
    if (form && piece) form.dataset.typedIn = piece.dataset.piece;
    if (piece || within(event, ".job")) tab.setDirty(true);
    if (adds !== undefined || redraws !== undefined) await edit(tab, adds === undefined ? "" : input.value);
    if (within(event, ".editor")) await queries.highlight(tab);
    if (refreshes !== undefined) {
      clearTimeout(typing);
      typing = setTimeout(() => tab.refresh(), input.matches("select") ? 0 : TYPING_MS);
    }
  });
}

/** @param {KeyboardEvent} event */
function onSearch(event) {
  const input = /** @type {HTMLInputElement | null} */ (within(event, "[data-search]"));
  if (input?.value.trim() && event.key === "Enter") tabs.open(`${input.dataset.search}&${new URLSearchParams({ text: input.value })}`);
}

/** @param {Event} event */
function onToggle(event) {
  const details = /** @type {HTMLDetailsElement} */ (event.target);
  if (!details.open) return;
  all(details, "[data-remembered]").forEach(showRemembered);
  if (within(event, ".tree")) tabs.loadParts(details);
}

function listen() {
  grid.start();
  columns.start();
  cells.start();
  document.addEventListener("click", onClick);
  document.addEventListener("input", onInput);
  document.addEventListener("keydown", onKey);
  document.addEventListener("keydown", onSearch);
  document.addEventListener("toggle", onToggle, true);
  document.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("scroll", (event) => within(event, ".editor textarea") && queries.scroll(/** @type {HTMLElement} */ (event.target)), true);
  document.addEventListener("shown", (event) => forTab(event, (tab) => Promise.all([restoreDraft(tab), queries.load(tab)])));
  document.addEventListener("refreshed", (event) => forTab(event, queries.showError));
  addEventListener("beforeunload", (event) => document.body.firstChild && tabs.hasUnsaved() && event.preventDefault());
}

const token = one(document, "meta[name=token]");
if (token) {
  localStorage.setItem("token", token.getAttribute("content") ?? "");
  token.remove();
  history.replaceState(null, "", "/");
}
try {
  document.body.replaceChildren(parse(await post(`/frame?${new URLSearchParams({ at: cluster })}`)));
  listen();
  tabs.loadParts(document);
  tabs.start();
  const voice = one(document, "[data-voice]")?.dataset.voice;
  if (voice) startVoice(voice);
} catch (error) {
  document.body.replaceChildren(make("p", { class: "failure", role: "alert" }, causeOf(error)));
}
