// Passing the gateway's events to the parts of the page that want them.

/** @type {Set<(event: AgentEvent) => void>} */
const listeners = new Set();

/**
 * @param {(event: AgentEvent) => void} listener
 * @param {AbortSignal} [signal] Ends the listening.
 */
export function listen(listener, signal) {
  if (signal?.aborted) return;
  listeners.add(listener);
  signal?.addEventListener("abort", () => listeners.delete(listener));
}

/** @param {AgentEvent} event */
export function publish(event) {
  listeners.forEach((listener) => listener(event));
}

/**
 * Runs `action` shortly after events of these types, once for each burst of them.
 * @param {AgentEvent["type"][]} types
 * @param {() => unknown} action
 * @param {AbortSignal} [signal]
 */
export function after(types, action, signal) {
  let isDue = false;
  listen((event) => {
    if (isDue || !types.includes(event.type)) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      if (!signal?.aborted) action();
    }, 150);
  }, signal);
}
