"use strict";
const root = document.documentElement;
root.classList.add("scripted");

// A sandboxed viewer of CI files has no storage, and there the choice lasts for the visit.
function withStorage(work) {
  try {
    return work(localStorage);
  } catch {
    return null;
  }
}

root.dataset.theme = withStorage((storage) => storage.getItem("relive-theme")) ?? "";

document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-theme-switch]")) return;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem("relive-theme", root.dataset.theme));
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
