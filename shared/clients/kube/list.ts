import { z } from "zod";
import { Failure } from "../../domain/failure.ts";
import type { Selection } from "../kube.ts";
import type { Api } from "./api.ts";
import { decode, decodeJson } from "./decode.ts";
import { notServed } from "./discovery.ts";
import { requestFor } from "./paths.ts";
import { ApiFailure } from "./refusal.ts";

const PAGE_SIZE = "500";

const Page = z.object({
  kind: z.string().default(""),
  metadata: z
    .object({ continue: z.string().optional(), resourceVersion: z.string().default("") })
    .prefault({}),
  items: z
    .array(z.looseObject({ metadata: z.looseObject({ name: z.string().optional() }).optional() }))
    .nullable(),
});

export interface Listing<T> {
  apiVersion: string;
  items: T[];
  resourceVersion: string;
}

type Kind = { apiVersion: string; plural: string };

async function pages<T>(api: Api, { apiVersion, plural }: Kind, schema: z.ZodType<T>, selection: Selection) {
  const { namespace, labelSelector, fieldSelector } = selection;
  const request = requestFor("list", { apiVersion, plural, namespace });
  const fetchPage = (token?: string) =>
    api.send({ ...request, query: { limit: PAGE_SIZE, labelSelector, fieldSelector, continue: token } });

  const items: T[] = [];
  let answer = await fetchPage();
  if (answer.notFound) return notServed;
  for (;;) {
    const page = decodeJson(Page, answer.body, () => `the ${plural} of cluster ${api.cluster}`);
    // The server prepares the next page while this one is checked and cut down.
    const next = page.metadata.continue ? fetchPage(page.metadata.continue) : undefined;
    next?.catch(() => {});
    if (next) await new Promise(setImmediate);
    const kind = page.kind.replace(/List$/, "");
    for (const item of page.items ?? []) {
      const what = () => `${kind} ${item.metadata?.name} in cluster ${api.cluster}`;
      items.push(decode(schema, { apiVersion, kind, ...item }, what));
    }
    if (!next) return { apiVersion, items, resourceVersion: page.metadata.resourceVersion };
    answer = await next;
    if (answer.notFound) {
      throw new Failure(
        "unavailable",
        `The ${plural} of cluster ${api.cluster} went away while being listed`,
        "Try again.",
      );
    }
  }
}

export async function listAt<T>(
  api: Api,
  kind: Kind,
  schema: z.ZodType<T>,
  selection: Selection,
): Promise<Listing<T> | typeof notServed> {
  try {
    return await pages(api, kind, schema, selection);
  } catch (error) {
    // The snapshot behind the pages has been compacted away.
    if (error instanceof ApiFailure && error.status === 410) return pages(api, kind, schema, selection);
    throw error;
  }
}
