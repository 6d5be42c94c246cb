
function openLinkedCase() {
  const linked = document.getElementById(location.hash.slice(1));
  if (!linked) return;
  linked.open = true;
  linked.scrollIntoView();
}

function filterCases({ text, status }) {
  const words = text.value.toLowerCase();
  for (const each of document.querySelectorAll(".case")) {
    const summary = each.firstElementChild;
    const hasStatus = !status.value || summary.querySelector(`.${status.value}, .${status.value.toLowerCase()}`);
    const texts = [summary, ...(words ? each.querySelectorAll(".finding") : [])];
    each.hidden = !hasStatus || !texts.some((part) => part.textContent.toLowerCase().includes(words));
  }
  for (const batch of document.querySelectorAll(".batch")) {
    batch.hidden = !batch.querySelector(".case:not([hidden])");
  }
  document.getElementById("no-match").hidden = Boolean(document.querySelector(".case:not([hidden])"));
}

addEventListener("hashchange", openLinkedCase);
addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("filter");
  form.addEventListener("input", () => filterCases(form.elements));
  form.addEventListener("submit", (event) => event.preventDefault());
  openLinkedCase();
});
