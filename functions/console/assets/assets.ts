import { hash } from "node:crypto";
import { SCRIPT } from "./script.ts";
import { STYLE } from "./style.ts";

// They are text in modules, so the server and the Lambda bundle need no files beside them.

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<path fill="#2f6fde" d="M12 1l9.5 5.5v11L12 23l-9.5-5.5v-11z"/>
<path stroke="#fff" stroke-width="1.8" stroke-linecap="round" d="M7 17L17 7M7 13l4 4M10 10l4 4M13 7l4 4"/>
</svg>`;

function asset(extension: string, type: string, text: string) {
  return {
    path: `/assets/${hash("sha256", text).slice(0, 12)}.${extension}`,
    type: `${type}; charset=utf-8`,
    text,
  };
}

export const ASSETS = {
  style: asset("css", "text/css", STYLE),
  script: asset("js", "text/javascript", SCRIPT),
  icon: asset("svg", "image/svg+xml", ICON),
};
