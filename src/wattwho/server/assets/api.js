// Talking to the server. The token goes in a header and nowhere else.

const TOKEN_KEY = "wattwho-token";
const PATIENCE_MS = 15000;

/** Sends "refused" when the token no longer opens the site. */
export const session = new EventTarget();

function request(path, options, token = localStorage.getItem(TOKEN_KEY)) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  return fetch(`api/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers });
}

/** A token is kept only if it works, so that a link with a wrong one signs nobody out. */
export async function signIn(token) {
  const { ok } = await request("site", {}, token.trim());
  if (ok) localStorage.setItem(TOKEN_KEY, token.trim());
  return ok;
}

export const hasToken = () => localStorage.getItem(TOKEN_KEY) != null;

export function signOut() {
  localStorage.removeItem(TOKEN_KEY);
  session.dispatchEvent(new Event("refused"));
}

async function answer(response) {
  if (response.status === 401) signOut();
  const body = await response.json().catch(() => null);
  if (!response.ok) throw new Error(body?.detail ?? response.statusText);
  return body;
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return request(`${path}?${new URLSearchParams(given)}`).then(answer);
}

export const send = (path, body, method = "POST") => request(path, { method, body: JSON.stringify(body) }).then(answer);

/** Call `onRecord(record)` for each server-sent event until the stream ends. EventSource cannot send a header. */
export async function listen(onRecord, signal) {
  const reader = (await request("stream", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const messages = (unfinished + part.value).split("\n\n");
    unfinished = messages.pop();
    for (const message of messages) {
      const json = message.match(/^data: (.*)/ms)?.[1];
      if (json) onRecord(JSON.parse(json));
    }
  }
}
