// Starts the log reader. A page that was opened from disk may load neither modules nor workers.
if (document.getElementById("reader")) {
  if (location.protocol === "file:") document.getElementById("reader-from-disk").hidden = false;
  else import("./main.js");
}
