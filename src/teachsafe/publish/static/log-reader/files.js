// Turns what a reader gives into a log: { name, files: [{ name: its path, data: a Blob }] }.
// `name` is the path of the one file, or of the folder that holds them all. Nothing is read here.

const MOST_FILES = 50000; // More are a data set, and merely listing them takes minutes.
const SEVERAL = "your files"; // The folder for files that came without one.

/** Its message is for the reader. */
export class Problem extends Error {}

function logOf(files) {
  if (!files.length) throw new Problem("That folder is empty. Choose the one that the run wrote to.");
  refuseTooMany(files);
  const tops = new Set(files.map((file) => file.name.split("/")[0]));
  if (tops.size === 1) return { name: [...tops][0], files };
  const inFolder = files.map(({ name, data }) => ({ name: `${SEVERAL}/${name}`, data }));
  return { name: SEVERAL, files: inFolder };
}

function refuseTooMany(files) {
  if (files.length <= MOST_FILES) return;
  const most = MOST_FILES.toLocaleString("en");
  throw new Problem(`That is over ${most} files. Choose the run's own folder, or its log.`);
}

export const fromFiles = (list) =>
  logOf([...list].map((data) => ({ name: data.webkitRelativePath || data.name, data })));

export const fromText = (text) => logOf([{ name: "pasted text", data: new Blob([text]) }]);

export async function fromSample(name) {
  const response = await fetch(new URL(`samples/${name}`, import.meta.url)).catch(() => null);
  if (!response?.ok) throw new Problem("The sample did not load. Check your connection.");
  return logOf([{ name, data: await response.blob() }]);
}

/** Call this during the drop event: afterwards the browser empties `transfer`. */
export async function fromDrop(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const entries = items.map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return fromFiles(transfer.files);
  const files = [];
  for (const entry of entries.filter(Boolean)) await collect(entry, files);
  return logOf(files);
}

async function collect(entry, files) {
  if (entry.isFile) {
    // A broken link is left out, as the command leaves it out.
    const data = await new Promise((resolve) => entry.file(resolve, () => resolve(null)));
    if (data) files.push({ name: entry.fullPath.slice(1), data });
    return refuseTooMany(files);
  }
  const reader = entry.createReader();
  const nextBatch = () => new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
  for (let batch = await nextBatch(); batch.length; batch = await nextBatch()) {
    for (const child of batch) await collect(child, files);
  }
}
