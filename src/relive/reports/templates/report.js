
// The address holds the whole view: one case, or the filter. So links, Back and reloading all agree with it.
function showAddress() {
  const address = location.hash.slice(1);
  const wanted = new URLSearchParams(address);
  const { text, status } = document.getElementById("filter").elements;
  text.value = wanted.get("text") ?? "";
  status.value = wanted.get("status") ?? "";
  const cause = wanted.get("cause");
  filterCases(text.value, status.value, cause);
  const linked = address.startsWith("case-") && document.getElementById(address);
  if (linked) linked.open = true;
  const place = linked || (cause !== null && document.getElementById("cases"));
  if (!place) return;
  place.scrollIntoView();
  place.querySelector("summary, h2").focus({ preventScroll: true });
}

function filterCases(text, status, cause) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const each of document.querySelectorAll(".case")) {
    const summary = each.firstElementChild;
    const findings = words.length || cause !== null ? [...each.querySelectorAll(".finding")] : [];
    const causes = findings.flatMap(({ dataset }) => (dataset.causes ?? "").split(" ").map(decodeURIComponent));
    const said = [...[summary, ...findings].map((part) => part.textContent), ...causes].join(" ").toLowerCase();
    each.hidden = !(
      (!status || summary.querySelector(`.${status}, .${status.toLowerCase()}`)) &&
      (cause === null || causes.includes(cause)) &&
      words.every((word) => said.includes(word))
    );
    shown += !each.hidden;
  }
  for (const batch of document.querySelectorAll(".batch")) {
    batch.hidden = !batch.querySelector(".case:not([hidden])");
  }
  document.getElementById("no-match").hidden = shown > 0;
  document.getElementById("shown").textContent = document.querySelector(".case[hidden]") ? `${shown} of ` : "";
  document.getElementById("cause").hidden = cause === null;
  document.querySelector("#cause b").textContent = cause;
}

function followFilter(form) {
  const cause = new URLSearchParams(location.hash.slice(1)).get("cause");
  const wanted = new URLSearchParams([...new FormData(form), ["cause", cause]].filter(([, value]) => value));
  filterCases(wanted.get("text") ?? "", wanted.get("status"), cause);
  try {
    history.replaceState(null, "", `#${wanted}`);
  } catch {
    // A sandboxed viewer may forbid it. The filter then works, but is not in the address.
  }
}

addEventListener("hashchange", showAddress);
addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("filter");
  form.addEventListener("input", () => followFilter(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  showAddress();
});
