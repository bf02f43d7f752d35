// Runs the package's own `diagnose` under Pyodide, off the page's thread.
// It gets { id, log, good, choices, sizes }, and sends { stage, share } and then { id, answer }.

const PYTHON = new URL("python/", import.meta.url).href;
const FIRST_FILES = ["pyodide.asm.wasm", "python_stdlib.zip", "libraries.zip", "teachsafe.zip"];
// The working folder is the first, so that a message names a log as the reader knows it.
const LOG_FOLDER = "/log";
const GOOD_FOLDER = "/good run";
const NO_PYTHON = "Python did not load from this site. Check your connection, and try again.";

let python, inBrowser, hasTensorboard, newest, download;
let queue = Promise.resolve();

onmessage = ({ data: request }) => {
  newest = request;
  queue = queue.then(() => request === newest && respond(request));
};

async function respond({ id, log, good, choices, sizes }) {
  const paths = [log.name, good ? `${GOOD_FOLDER}/${good.name}` : undefined];
  try {
    if (!inBrowser) await start(sizes);
    mount(LOG_FOLDER, log);
    mount(GOOD_FOLDER, good);
    python.FS.chdir(LOG_FOLDER);
    if (!hasTensorboard && paths.some((path) => path && inBrowser.needs_tensorboard(path))) {
      expectDownloads(["tensorboard.zip"], sizes);
      unpack(await fetchBytes("tensorboard.zip"));
      hasTensorboard = true;
    }
    download.isOver = true;
    postMessage({ stage: "reading" });
    postMessage({ id, answer: JSON.parse(inBrowser.answer.callKwargs(...paths, choices)) });
  } catch (error) {
    const cause = String(error?.message ?? error).trim().split("\n").at(-1);
    giveUp(`This browser could not read ${log.name} (${cause}). Try the notebook instead.`);
  }
}

function giveUp(problem) {
  postMessage({ id: newest.id, answer: { problem, restart: true } });
}

async function start(sizes) {
  expectDownloads(FIRST_FILES, sizes);
  const bundles = Promise.all(["libraries.zip", "teachsafe.zip"].map(fetchBytes));
  const { loadPyodide } = await import(`${PYTHON}pyodide.mjs`).catch(failToLoad);
  python = await loadPyodide({ indexURL: PYTHON });
  (await bundles).forEach(unpack);
  python.FS.mkdir(LOG_FOLDER);
  python.FS.mkdir(GOOD_FOLDER);
  reportFailedReads();
  inBrowser = python.pyimport("teachsafe.publish.in_browser");
}

function unpack(bytes) {
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  python.unpackArchive(bytes, "zip", { extractDir });
  python.runPython("import importlib; importlib.invalidate_caches()");
}

// WORKERFS reads from the reader's disk on demand, so a folder's checkpoints are never loaded.
function mount(folder, log) {
  const { FS } = python;
  FS.chdir("/");
  if (FS.isMountpoint(FS.lookupPath(folder, { follow_mount: false }).node)) FS.unmount(folder);
  if (log) FS.mount(FS.filesystems.WORKERFS, { blobs: log.files }, folder);
}

// The browser throws if a file has changed since it was chosen. That would end Python for good.
function reportFailedReads() {
  const operations = python.FS.filesystems.WORKERFS.stream_ops;
  const { read } = operations;
  operations.read = (...parameters) => {
    try {
      return read(...parameters);
    } catch {
      throw new python.FS.ErrnoError(python.ERRNO_CODES.EIO);
    }
  };
}

// Pyodide reports no progress, and waits forever if a download fails. So every fetch is watched.
const plainFetch = fetch;
self.fetch = async (address, options) => {
  const response = await plainFetch(address, options).catch(failToLoad);
  if (!response.ok) await failToLoad();
  const name = response.url.split("/").at(-1);
  if (download.names.includes(name)) count(response.clone()).catch(failToLoad);
  return response;
};

function failToLoad() {
  giveUp(NO_PYTHON);
  return new Promise(() => {}); // The page now ends this worker.
}

async function fetchBytes(name) {
  return (await fetch(PYTHON + name)).arrayBuffer().catch(failToLoad);
}

function expectDownloads(names, sizes) {
  download = { names, loaded: 0, total: names.reduce((sum, name) => sum + sizes[name], 0) };
  postMessage({ stage: "loading", share: 0 });
}

async function count(response) {
  const counted = download;
  const reader = response.body.getReader();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    if (counted.isOver) return;
    counted.loaded += piece.value.length;
    const share = counted.loaded / counted.total;
    postMessage(share < 1 ? { stage: "loading", share } : { stage: "starting" });
  }
}
