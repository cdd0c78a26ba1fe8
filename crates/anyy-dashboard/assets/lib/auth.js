// The key that this browser got when it signed in.

const STORED = "anyy.key";

export function key() {
  return localStorage.getItem(STORED);
}

/**
 * @param {string} path
 * @param {string} method
 * @param {object} [body]
 */
function request(path, method, body) {
  const headers = { "Content-Type": "application/json", "X-Anyy-Key": key() ?? "" };
  return fetch(`/dashboard/${path}`, { method, headers, body: body && JSON.stringify(body) });
}

/** @param {string} secret A one-time code, or the gateway's token. */
export async function signIn(secret) {
  const response = await request("key", "POST", { secret });
  if (!response.ok) throw new Error(await response.text());
  localStorage.setItem(STORED, (await response.json()).key);
}

export async function signOut() {
  await request("key", "DELETE").catch(() => {});
  localStorage.removeItem(STORED);
  location.reload();
}

/**
 * Why the gateway turns this browser away, or `null` if it does not or cannot be reached. A WebSocket that fails
 * does not tell the page why.
 */
export async function refusal() {
  const response = await request("rpc", "POST", { jsonrpc: "2.0", method: "gateway.status" }).catch(() => null);
  return response && [401, 403].includes(response.status) ? response.text() : null;
}

/** @param {() => void} listener Called when another tab signs in or out. */
export function onKeyChange(listener) {
  addEventListener("storage", (event) => event.key === STORED && listener());
}
