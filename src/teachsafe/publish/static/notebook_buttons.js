// Makes "Download notebook" work on a page opened from disk. There a browser ignores the link's
// `download` attribute and refuses `fetch`, but it still loads scripts. So the build writes each
// notebook a second time, as NAME.ipynb.js, which calls the function below.
if (location.protocol === "file:") {
  window.teachsafeSaveNotebook = (name, text) => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
    link.download = name;
    link.click();
  };

  const button = document.querySelector(".ts-download");
  button.addEventListener("click", (event) => {
    event.preventDefault();
    const script = document.createElement("script");
    script.src = `${button.href}.js`;
    script.onerror = () => location.assign(button.href); // The bare file is better than nothing.
    document.head.append(script);
  });
}
