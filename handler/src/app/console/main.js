// Starts the console, and draws the view that the URL names.

import { SERVER, token } from "./api/http.js";
import { button, div, fill, h, refill } from "./dom.js";
import { listenForShortcuts } from "./keyboard.js";
import { isWorthRetrying, problem } from "./parts/notice.js";
import { SECTIONS, currentRoute, go, href, routeAt } from "./route.js";
import { accessView } from "./views/access/access.js";
import { changesView } from "./views/changes/changes.js";
import { tokenPrompt } from "./views/credentials.js";
import { mappingsView } from "./views/mappings.js";
import { showShortcuts } from "./views/shortcuts.js";
import { sidebar } from "./views/sidebar.js";
import { basinView } from "./views/streams/basin.js";
import { streamView } from "./views/streams/stream.js";
import { tableView } from "./views/tables/table.js";

/** @import { Route, Section } from "./route.js" */

const ICON = `${SERVER}/console/icon.svg`;
const RETRY_MS = 3000;

/** @type {Record<Section, (route: Route, signal: AbortSignal) => HTMLElement | Promise<HTMLElement>>} */
const VIEWS = {
  basins: (route, signal) => (route.basin && route.stream ? streamView : basinView)(route, signal),
  tables: tableView,
  changes: changesView,
  mappings: mappingsView,
  access: accessView,
};

const banner = h("header", { class: "banner" });
const aside = h("aside");
const main = h("main", { tabindex: -1 });

/** The view that is showing: its link without a place, and what ends its calls. */
let view = { link: "", calls: new AbortController() };
/** The sidebar keeps its search and page for as long as it lists the same things. */
let side = /** @type {{ of: string, mark?: (route: Route) => void, calls: AbortController } | undefined} */ (
  undefined
);

/** @param {Route} [route] Absent while a token is being asked for. */
function drawBanner(route) {
  const tabs = Object.entries(SECTIONS).map(([section, label]) =>
    h("a", { href: `#${section}`, "aria-current": route?.section === section && "page" }, label),
  );
  const signOut = () => {
    token.forget();
    dropSidebar();
    go();
  };
  refill(
    banner,
    h("a", { class: "brand", href: "#basins" }, h("img", { src: ICON, alt: "" }), "Tailrace"),
    route && h("nav", { class: "tabs", "aria-label": "Sections" }, ...tabs),
    route &&
      div(
        "end",
        button("Shortcuts", showShortcuts, { key: "?" }),
        token.get() && button("Sign out", signOut),
      ),
  );
}

function dropSidebar() {
  side?.calls.abort();
  side = undefined;
  fill(aside);
}

function drawSidebar(/** @type {Route} */ route) {
  const of = href({ section: route.section, basin: route.basin });
  if (side?.of !== of) {
    const hadFocus = aside.contains(document.activeElement);
    dropSidebar();
    const calls = new AbortController();
    side = { of, calls, mark: sidebar(aside, route, calls.signal) };
    if (hadFocus) ((matchMedia("(hover)").matches && aside.querySelector("input")) || main).focus();
  }
  side.mark?.(route);
}

/** @type {(route: Route, signal: AbortSignal) => Promise<void>} */
async function drawView(route, signal) {
  let content;
  try {
    content = await VIEWS[route.section](route, signal);
  } catch (error) {
    content = problem(error);
    if (isWorthRetrying(error)) setTimeout(() => signal.aborted || drawView(route, signal), RETRY_MS);
  }
  if (signal.aborted) return;
  const isRepeat = !main.ariaBusy && content.role === "alert" && content.textContent === main.textContent;
  main.ariaBusy = null;
  if (!isRepeat) refill(main, content);
  const wantsFocus = main.querySelector("[autofocus]");
  if (wantsFocus instanceof HTMLElement) wantsFocus.focus();
}

function draw() {
  const route = currentRoute();
  view.calls.abort();
  view = { link: href(routeAt({})), calls: new AbortController() };
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const names = [route.stream ?? route.table, route.basin ?? SECTIONS[route.section], "Tailrace"];
  document.title = names.filter(Boolean).join(" · ");
  document.body.className = route.stream || route.table ? "in-records" : "";
  drawBanner(route);
  drawSidebar(route);
  main.ariaBusy = "true";
  drawView(route, view.calls.signal);
}

addEventListener("hashchange", () => {
  // A view that can move to another place by itself cancels this event.
  if (href(routeAt({})) !== view.link || dispatchEvent(new Event("place", { cancelable: true }))) draw();
});
addEventListener("redraw", draw);
addEventListener("token-needed", () => {
  if (document.body.className === "signing-in") return;
  view.calls.abort();
  dropSidebar();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.body.className = "signing-in";
  drawBanner();
  main.ariaBusy = null;
  fill(main, tokenPrompt());
  main.querySelector("input")?.focus();
});

fill(document.body, banner, aside, main);
listenForShortcuts();
draw();
