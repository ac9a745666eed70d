/** Live updates and the copy buttons. Every page works without it. */
export const SCRIPT = `
const byId = (id) => document.getElementById(id);
const all = (root, selector) => [...root.querySelectorAll(selector)];

// Times tick on every fetch, and are no reason to rebuild a part.
const outline = (part) => part.innerHTML.replace(/(<time[^>]*>)[^<]*/g, "$1");
const served = new Map(all(document, "[data-live]").map((part) => [part.id, outline(part)]));
const planOnPage = () => document.querySelector("[data-plan]")?.dataset.plan;
const news = () => document.querySelector("[data-announce]")?.textContent ?? "";

function update(part, fresh) {
  if (served.get(part.id) === outline(fresh)) {
    const times = all(fresh, "time");
    all(part, "time").forEach((time, index) => {
      if (time.textContent !== times[index].textContent) time.textContent = times[index].textContent;
    });
    return;
  }
  served.set(part.id, outline(fresh));
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  const folds = all(part, "details[id]").map(({ id, open }) => [id, { open }]);
  const typed = all(part, "input[id]").map(({ id, value }) => [id, { value }]);
  part.replaceChildren(...fresh.childNodes);
  for (const [id, state] of [...folds, ...typed]) Object.assign(byId(id) ?? {}, state);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// A tap that was aimed at one plan must not land on the next.
function holdNewPlan() {
  const approve = byId("approve");
  if (!approve) return;
  approve.disabled = true;
  approve.textContent = "The plan changed: read it first";
  setTimeout(() => Object.assign(approve, { disabled: false, textContent: "Approve the new plan" }), 5000);
}

let lastPlan = planOnPage();
let lastGood = new Date();

async function refresh() {
  const options = { headers: { accept: "text/html" }, redirect: "manual", signal: AbortSignal.timeout(10000) };
  const response = await fetch(location.href, options);
  if (response.status === 401 || response.type === "opaqueredirect") return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const before = news();
  for (const fresh of all(page, "[data-live]")) if (byId(fresh.id)) update(byId(fresh.id), fresh);
  document.title = page.title;
  document.body.dataset.refresh = page.body.dataset.refresh ?? "";
  if (news() !== before) byId("announcer").textContent = news();
  if (lastPlan && planOnPage() && planOnPage() !== lastPlan) holdNewPlan();
  lastPlan = planOnPage() ?? lastPlan;
  lastGood = new Date();
}

async function follow() {
  while (document.body.dataset.refresh) {
    await new Promise((resolve) => {
      setTimeout(resolve, document.body.dataset.refresh * 1000);
      document.onvisibilitychange = resolve;
    });
    if (document.hidden) continue;
    byId("connection").textContent = await refresh().then(
      () => "",
      () => "No answer from kubemend. This page is as of " + lastGood.toLocaleTimeString() + ". Trying again.",
    );
  }
}
follow();

document.addEventListener("click", async ({ target }) => {
  const source = byId(target.dataset?.copy);
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP.
    getSelection().selectAllChildren(source);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
`;
