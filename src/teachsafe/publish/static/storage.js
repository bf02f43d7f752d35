// What the site remembers about a reader. Each key of localStorage starts with "teachsafe:" and
// holds a JSON object. This runs before the theme's scripts.
const tsStorage = (() => {
  const PREFIX = "teachsafe:";
  const CHANGED = "teachsafe:changed";

  // Where storage is refused, the theme's scripts would throw. They get one that lasts for the page.
  function replaceIfRefused(name) {
    try {
      window[name].getItem(PREFIX);
      return false;
    } catch {
      const standIn = Object.create({
        getItem: (key) => standIn[key] ?? null,
        setItem: (key, value) => void (standIn[key] = String(value)),
        removeItem: (key) => void delete standIn[key],
      });
      Object.defineProperty(window, name, { value: standIn, configurable: true });
      return true;
    }
  }
  replaceIfRefused("sessionStorage");
  let refused = replaceIfRefused("localStorage");

  // The object under a key, or an empty one if something else is there.
  function read(key) {
    try {
      const value = JSON.parse(localStorage.getItem(PREFIX + key));
      if (value?.constructor === Object) return value;
    } catch {}
    return {};
  }

  function write(key, value) {
    try {
      localStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      refused = true; // It is full.
    }
    dispatchEvent(new Event(CHANGED));
  }

  function clear() {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
    dispatchEvent(new Event(CHANGED));
  }

  // Calls `show` now, after a change on this page or in another tab, and after a step back.
  function watch(show) {
    for (const event of [CHANGED, "storage", "pageshow"]) addEventListener(event, show);
    show();
  }

  const update = (key, entries) => write(key, { ...read(key), ...entries });
  return { read, write, update, clear, watch, isRefused: () => refused };
})();
