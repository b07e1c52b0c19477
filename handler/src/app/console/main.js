// Starts the console, and draws the view that the URL names.

import { SERVER, token } from "./api/http.js";
import { button, div, fill, h } from "./dom.js";
import { listenForShortcuts } from "./keyboard.js";
import { currentRoute, href, reload } from "./route.js";
import { basinView, basinsView } from "./views/basin.js";
import { tokenPrompt } from "./views/credentials.js";
import { showShortcuts } from "./views/dialog.js";
import { problem } from "./views/notice.js";
import { sidebar } from "./views/sidebar.js";
import { streamView } from "./views/stream.js";
import { tableView, tablesView } from "./views/table.js";

/** @import { Route } from "./route.js" */

const ICON = `${SERVER}/console/icon.svg`;

const banner = h("header", { class: "banner" });
const aside = h("aside");
const main = h("main", { tabindex: -1 });

/** Ends the calls of the view that is showing. */
let viewCalls = new AbortController();
/** The sidebar keeps its search and page for as long as it lists the same things. */
let side = /** @type {{ of: string, mark: (route: Route) => void, calls: AbortController } | undefined} */ (
  undefined
);

/** @param {Route} [route] Absent while a token is being asked for. */
function drawBanner(route) {
  /** @type {(section: Route["section"], label: string) => HTMLElement} */
  const tab = (section, label) =>
    h("a", { href: href({ section }), "aria-current": route?.section === section && "page" }, label);
  const signOut = () => {
    token.forget();
    reload();
  };
  fill(
    banner,
    h("a", { class: "brand", href: "#basins" }, h("img", { src: ICON, alt: "" }), "Tailrace"),
    route && h("nav", { "aria-label": "Sections" }, tab("basins", "Basins"), tab("tables", "Tables")),
    route &&
      div(
        "end",
        button("Shortcuts", showShortcuts, { key: "?" }),
        token.get() && button("Sign out", signOut),
      ),
  );
}

/** @type {(route: Route, signal: AbortSignal) => HTMLElement | Promise<HTMLElement>} */
function view({ section, basin, stream, table, shard }, signal) {
  if (section === "tables") return table ? tableView(table, Number(shard) || 0, signal) : tablesView();
  if (!basin) return basinsView();
  return stream ? streamView(basin, stream, signal) : basinView(basin, signal);
}

function dropSidebar() {
  side?.calls.abort();
  side = undefined;
  fill(aside);
}

async function draw() {
  const route = currentRoute();
  viewCalls.abort();
  const { signal } = (viewCalls = new AbortController());
  document.querySelector("dialog")?.close();
  document.title = [route.stream ?? route.table, route.basin, "Tailrace"].filter(Boolean).join(" · ");
  document.body.className = route.stream || route.table ? "in-records" : "";
  drawBanner(route);

  const of = href({ section: route.section, basin: route.basin });
  if (side?.of !== of) {
    const hadFocus = aside.contains(document.activeElement);
    dropSidebar();
    const calls = new AbortController();
    side = { of, calls, mark: sidebar(aside, route, calls.signal) };
    if (hadFocus && matchMedia("(hover)").matches) aside.querySelector("input")?.focus();
  }
  side.mark(route);

  main.ariaBusy = "true";
  const content = await Promise.resolve(view(route, signal)).catch((error) => problem(error));
  if (signal.aborted) return;
  main.ariaBusy = null;
  fill(main, content);
}

addEventListener("hashchange", draw);
addEventListener("reload", () => {
  dropSidebar();
  draw();
});
addEventListener("token-needed", () => {
  if (document.body.className === "signing-in") return;
  viewCalls.abort();
  dropSidebar();
  document.querySelector("dialog")?.close();
  document.body.className = "signing-in";
  drawBanner();
  main.ariaBusy = null;
  fill(main, tokenPrompt());
  main.querySelector("input")?.focus();
});

fill(document.body, banner, aside, main);
listenForShortcuts();
draw();
