// Shows the answer that the URL's fragment names, from its first word, and follows it to its end.

/** @typedef {{ server: string, basin: string, stream: string, token: string }} Ticket */
/** @typedef {{ seq_num: number, headers?: [string, string][], body?: string }} StreamRecord */

const RETRY_MS = 1000;

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const question = /** @type {HTMLInputElement} */ (document.querySelector("input"));
const status = /** @type {HTMLElement} */ (document.querySelector("#status"));
const answer = /** @type {HTMLElement} */ (document.querySelector("#answer"));

/** Stops the following of the answer that is showing. */
let showing = new AbortController();

/** @type {(path: string, body?: string) => Promise<Response | undefined>} */
const post = (path, body) => fetch(path, { method: "POST", body }).catch(() => undefined);

/**
 * Follows an answer from the record `next` on, with a fresh token.
 * @param {string} id
 * @param {number} next
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function follow(id, next, signal) {
  const retry = () => setTimeout(() => signal.aborted || follow(id, next, signal), RETRY_MS);
  const response = await post(`answers/${encodeURIComponent(id)}/ticket`);
  /** @type {Ticket | undefined} */
  const ticket = response?.ok ? await response.json().catch(() => undefined) : undefined;
  if (signal.aborted) return;
  if (!ticket) {
    status.textContent = response?.status === 404 ? "There is no such answer" : "Reconnecting";
    if (response?.status !== 404) retry();
    return;
  }

  const query = new URLSearchParams({ basin: ticket.basin, access_token: ticket.token, seq_num: `${next}` });
  const url = `${ticket.server}/v1/streams/${encodeURIComponent(ticket.stream)}/records?${query}`;
  const source = new EventSource(url);
  signal.onabort = () => source.close();
  source.onopen = () => (status.textContent = "Live");
  source.addEventListener("batch", (event) => {
    for (const record of /** @type {StreamRecord[]} */ (JSON.parse(event.data).records)) {
      next = record.seq_num + 1;
      answer.append(record.body ?? "");
      if (record.headers?.some(([name]) => name === "end")) {
        source.close();
        status.textContent = "Done";
      }
    }
  });
  source.onerror = () => {
    status.textContent = "Reconnecting";
    // After a lost connection the browser resumes by itself, with Last-Event-ID. After a status such as 401 for an
    // expired token, or a proxy's 502, it gives up.
    if (source.readyState === EventSource.CLOSED) retry();
  };
}

/** @returns {void} */
function show() {
  showing.abort();
  showing = new AbortController();
  answer.textContent = status.textContent = "";
  if (location.hash) follow(location.hash.slice(1), 0, showing.signal);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const response = await post("answers", question.value);
  if (response?.ok) location.hash = (await response.json()).id;
  else status.textContent = "The question was not taken. Try again.";
};
addEventListener("hashchange", show);
show();
