import { hash, randomBytes } from "node:crypto";
import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { z } from "zod";
import { SECOND } from "../../../shared/domain/time.ts";
import type { RecordKind } from "../../../shared/store/store.ts";
import type { Holder } from "../../api/context.ts";
import type { Services } from "../../worker/runtime.ts";

// Sessions are in the store, so every replica knows them and signing out ends one for good.
const SESSIONS: RecordKind<{ name: string; binding: string }> = {
  name: "console-session",
  schema: z.object({ name: z.string(), binding: z.string() }),
};
const COOKIE = "kubemend_session";

/** Only the browser has the id. What the store or a page holds gives away neither it nor the token. */
const derive = (id: string, purpose: string) => hash("sha256", `${purpose} ${id}`, "base64url");

/** Behind a proxy that ends TLS, only the browser's own Origin says that the page came over HTTPS. */
const overHttps = ({ req }: Context) =>
  [req.url, req.header("origin")].some((url) => url?.startsWith("https:"));

export async function startSession(
  c: Context,
  { store, config }: Services,
  { name, key }: Holder,
): Promise<void> {
  const id = randomBytes(32).toString("base64url");
  const ttlMs = config.console.session;
  await store.records.put(SESSIONS, derive(id, "record"), { name, binding: derive(id, key) }, { ttlMs });
  // Lax, so that a link from chat or a pager opens signed in. Browsers keep no cookie past 400 days.
  const maxAge = Math.min(Math.ceil(ttlMs / SECOND), 400 * 86_400);
  setCookie(c, COOKIE, id, { httpOnly: true, sameSite: "Lax", secure: overHttps(c), path: "/", maxAge });
}

/** A session ends with its token: when that is changed or removed, it no longer fits. */
export async function readSession(c: Context, { store }: Services) {
  const id = getCookie(c, COOKIE);
  const session = id && (await store.records.get(SESSIONS, derive(id, "record")));
  const holder = session && c.get("shared").keyring.named(session.name);
  if (!holder || session.binding !== derive(id, holder.key)) return undefined;
  return { holder, formToken: derive(id, "form") };
}

export async function endSession(c: Context, { store }: Services): Promise<void> {
  const id = deleteCookie(c, COOKIE, { path: "/" });
  if (id) await store.records.delete(SESSIONS, derive(id, "record"));
}
