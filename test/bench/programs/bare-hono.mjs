// The least that durable intake can do: Hono, and a SQLite group commit of the raw body.
// Usage: bare-hono.mjs PORT FILE
import { serve } from "@hono/node-server";
import Sqlite from "better-sqlite3";
import { Hono } from "hono";

const [port, file] = process.argv.slice(2);
const db = new Sqlite(file);
db.exec("pragma journal_mode = WAL; pragma synchronous = FULL; create table bodies (body text)");
const insert = db.prepare("insert into bodies values (?)");
const insertAll = db.transaction((group) => {
  for (const { body } of group) insert.run(body);
});

const pending = [];
function commit() {
  const group = pending.splice(0);
  insertAll(group);
  for (const { stored } of group) stored();
}

const app = new Hono().post("/", async (c) => {
  const body = await c.req.text();
  await new Promise((stored) => pending.push({ body, stored }) === 1 && setImmediate(commit));
  return c.body(null, 202);
});
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(port) });
