// Runs before the first paint. Django's admin keeps its choice under the same key.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";

document.addEventListener("click", ({ target }) => {
  if (!target.closest("#theme")) return;
  const { dataset } = document.documentElement;
  const dark = dataset.theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : dataset.theme === "dark";
  localStorage.setItem("theme", (dataset.theme = dark ? "light" : "dark"));
  document.dispatchEvent(new Event("redraw"));
});
