// Requests to the window's own program.

import { causeOf } from "./dom.js";
import { entrance, logIn, requireSamePerson } from "./entrance.js";

const RETRY_MS = 2000;
const OFFLINE = entrance ? "Нет связи с узлом." : "Нет связи с программой 1sctl.";

// It is read each time, so a new address that is opened in one tab of the browser mends the others.
const authorization = () => `Bearer ${localStorage.getItem("token")}`;

/**
 * Throws an error with the server's words.
 * @param {string} address
 * @param {URLSearchParams} [body]
 * @param {AbortSignal} [signal]
 */
export async function send(address, body, signal, method = "POST") {
  for (;;) {
    await requireSamePerson();
    const sentAs = authorization();
    const response = await fetch(address, { method, headers: { authorization: sentAs }, body, signal }).catch((error) => {
      throw signal?.aborted ? error : new Error(OFFLINE);
    });
    if (response.ok) return response;
    // These are an ingress's own, while the window is down.
    if (response.status > 500) throw new Error(OFFLINE);
    if (response.status !== 401 || !entrance) throw new Error(await response.text());
    if (sentAs === authorization()) await logIn();
  }
}

/**
 * @param {string} address
 * @param {URLSearchParams} [body]
 * @param {AbortSignal} [signal]
 */
export const post = async (address, body, signal) => (await send(address, body, signal)).text();

/**
 * Gives the file's ticket.
 * @param {File} file
 * @param {(share: number) => void} onProgress
 * @returns {Promise<string>}
 */
export async function upload(file, onProgress) {
  const address = `/api/upload?${new URLSearchParams({ name: file.name })}`;
  await send(`${address}&size=${file.size}`, undefined, undefined, "PUT");
  return new Promise((resolve, reject) => {
    const [request, lost] = [new XMLHttpRequest(), `Файл «${file.name}» не дошёл. ${OFFLINE}`];
    request.open("PUT", address);
    request.setRequestHeader("authorization", authorization());
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => (request.status === 200 ? resolve(request.responseText) : reject(new Error(request.status > 500 ? lost : request.responseText)));
    request.onerror = () => reject(new Error(lost));
    request.send(file);
  });
}

/**
 * Listens to server-sent events until the signal. EventSource could not send the token.
 * @param {string} address
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 * @param {(cause: string) => void} onConnection The cause is empty while it holds.
 */
export async function follow(address, signal, onChange, onConnection) {
  for (let wasLost = false; !signal.aborted; wasLost = true) {
    let cause = OFFLINE;
    try {
      const { body } = await send(address, undefined, signal).catch((error) => {
        cause = causeOf(error);
        throw error;
      });
      onConnection("");
      if (wasLost) onChange();
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
        if (text.includes("data:")) onChange();
      }
    } catch {
      // It is told below, like an end with no error.
    }
    if (signal.aborted) return;
    onConnection(`${cause} Окно пробует подключиться снова.`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
