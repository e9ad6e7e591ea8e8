// The page inside the panel. It shows the server's HTML, or a sentence in its place.

import { randomUUID } from "node:crypto";

/** `page` replaces the report, and `null` removes it. `notice` stands above it; "" for none. */
export interface Update {
  page?: string | null;
  notice: string;
}

/** Swaps new content in without losing the reader's place or order, and reports clicks on layers. */
const SCRIPT = `
  const editor = acquireVsCodeApi();
  const notice = document.getElementById("notice");
  addEventListener("message", ({ data }) => {
    if (data.page === null) document.body.replaceChildren(notice);
    if (data.page) {
      const panes = () => [...document.querySelectorAll(".facts, .layers tbody, .scroller")];
      const places = panes().map((pane) => [pane.scrollLeft, pane.scrollTop]);
      const [top, order] = [scrollY, document.querySelector("[name=order]:checked")?.id];
      const page = new DOMParser().parseFromString(data.page, "text/html");
      document.body.replaceChildren(notice, page.querySelector("style"), ...page.body.children);
      if (order) document.getElementById(order).checked = true;
      panes().forEach((pane, index) => places[index] && pane.scrollTo(...places[index]));
      const [graph, start] = [document.querySelector(".scroller"), document.getElementById("start")];
      if (graph && places.length === 0) graph.scrollLeft = start.offsetLeft - graph.clientWidth / 2;
      scrollTo(0, top);
    }
    notice.textContent = data.notice;
    notice.hidden = data.notice === "";
  });
  addEventListener("click", (event) => {
    const line = event.target.closest("[data-line]")?.dataset.line;
    if (line === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    editor.postMessage(Number(line));
  }, true);
  editor.postMessage("ready");
`;

/** The notice floats, so that the report does not jump at each edit. */
const STYLE = `
  #notice { position: fixed; top: 0; right: 0; z-index: 1; margin: 8px; padding: 4px 10px;
    background: var(--vscode-badge-background); color: var(--vscode-badge-foreground); }
  #notice:only-child { position: static; margin: 2em 0; background: none; color: inherit; }
  #notice:not([hidden]) ~ * { opacity: 0.55; }
`;

export function shell(): string {
  const nonce = randomUUID();
  const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-${nonce}'`;
  return `<!DOCTYPE html><html><head><meta http-equiv="Content-Security-Policy" content="${policy}"><style>${STYLE}</style></head>
    <body><p id="notice" role="status">Drawing the report…</p><script nonce="${nonce}">${SCRIPT}</script></body></html>`;
}
