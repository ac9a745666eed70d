import { readFile } from "node:fs/promises";
import { Marked } from "marked";
import { gfmHeadingId } from "marked-gfm-heading-id";
import { Problem } from "../../api/problem.ts";
import { inPackage, isManualPage } from "../../views/manual.ts";
import { Layout } from "../parts/layout.tsx";
import type { ConsoleUser } from "../session/user.ts";

// The pictures are screenshots of this console, and are not served.
const markdown = new Marked(gfmHeadingId(), { renderer: { image: () => "" } });

/** A page of the package's own manual. No outside text reaches it. */
export async function manualPage(user: ConsoleUser, path: string) {
  const text = isManualPage(path) && (await readFile(inPackage(path), "utf8").catch(() => undefined));
  if (!text) throw new Problem(404, "The manual of this version of kubemend has no such page.");
  return (
    <Layout title={path} user={user}>
      <article class="card manual" dangerouslySetInnerHTML={{ __html: await markdown.parse(text) }} />
    </Layout>
  );
}
