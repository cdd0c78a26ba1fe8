// JSON-RPC over one WebSocket.

/** @typedef {{resolve(result: never): void, reject(error: Error): void, onEvent?(event: AgentEvent): void}} Pending */

/** @type {Map<number, Pending>} */
const pending = new Map();
/** @type {WebSocket | undefined} */
let socket;
let lastId = 0;

/**
 * Opens the connection, and resolves once it has closed or failed to open.
 * @param {string} key
 * @param {() => void} onOpen
 * @returns {Promise<void>}
 */
export function connect(key, onOpen) {
  const opening = new WebSocket(`${location.origin.replace("http", "ws")}/dashboard/rpc`, ["anyy", key]);
  socket = opening;
  opening.onopen = onOpen;
  opening.onmessage = ({ data }) => receive(JSON.parse(data));
  return new Promise((resolve) => {
    opening.onclose = () => {
      pending.forEach(({ reject }) => reject(new Error("The connection to the gateway was lost.")));
      pending.clear();
      resolve();
    };
  });
}

export function disconnect() {
  socket?.close();
}

/** @param {{id: number, result: never, error?: {message: string}, params?: {request: number, event: AgentEvent}}} message */
function receive({ id, result, error, params }) {
  if (params) return pending.get(params.request)?.onEvent?.(params.event);
  const request = pending.get(id);
  pending.delete(id);
  return error ? request?.reject(new Error(error.message)) : request?.resolve(result);
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {object} [params]
 * @param {(event: AgentEvent) => void} [onEvent] Gets the events that come before the result.
 * @returns {Promise<Methods[Method]>}
 */
export function call(method, params = {}, onEvent) {
  return new Promise((resolve, reject) => {
    if (socket?.readyState !== WebSocket.OPEN) throw new Error("The gateway is not connected.");
    pending.set(++lastId, { resolve, reject, onEvent });
    socket.send(JSON.stringify({ jsonrpc: "2.0", id: lastId, method, params }));
  });
}
