// The page's side of the worker. It starts on first use, and answers only the newest request.

// A worker cannot be interrupted. One that has read for this long is replaced, not waited for.
const PATIENCE_MS = 2000;
const NO_WORKER =
  "Python did not start. Check your connection, or try a newer browser or the notebook.";

let worker = null;
let waiting = null; // The newest request: { id, resolve, onProgress }.
let readingSince = Infinity;
let lastId = 0;

/** Resolves to the answer of in_browser.py. A request that a newer one overtakes never resolves. */
export function diagnose(request, onProgress) {
  if (performance.now() - readingSince > PATIENCE_MS) stop();
  worker ??= startWorker();
  return new Promise((resolve) => {
    waiting = { id: ++lastId, resolve, onProgress };
    worker.postMessage({ id: lastId, ...request });
  });
}

export function stop() {
  worker?.terminate();
  worker = waiting = null;
  readingSince = Infinity;
}

function startWorker() {
  const started = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  started.onmessage = ({ data }) => started === worker && receive(data);
  started.onerror = () => receive({ id: lastId, answer: { problem: NO_WORKER, restart: true } });
  return started;
}

function receive({ stage, share, id, answer }) {
  readingSince = stage === "reading" ? performance.now() : Infinity;
  if (stage) return waiting?.onProgress(stage, share);
  if (id !== waiting?.id) return;
  waiting.resolve(answer);
  waiting = null;
  if (answer.restart) stop();
}
