import { grantFor, type Intent } from "../../../shared/clients/kube/refusal.ts";
import { type Check, check } from "../../../shared/domain/check.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import type { Playbook, Rights } from "../../../shared/domain/playbook.ts";
import type { Policy } from "../../../shared/domain/policy.ts";
import { listOf } from "../../../shared/domain/text.ts";

const READS = ["get", "list", "watch"];

function intentsOf({ apiGroups, resources, verbs, resourceNames, ...rest }: Rights) {
  return apiGroups.flatMap((group) =>
    resources.flatMap((resource) =>
      verbs.flatMap((verb) =>
        (resourceNames ?? [undefined]).map((name) => ({
          verb,
          resource,
          group: group || undefined,
          name,
          ...rest,
        })),
      ),
    ),
  );
}

async function checkRights(
  rights: readonly Rights[],
  repairs: boolean,
  allows: (intent: Intent) => Promise<boolean>,
) {
  const all = rights.flatMap(intentsOf).filter(({ verb }) => repairs || READS.includes(verb));
  const intents = [...new Map(all.map((intent) => [JSON.stringify(intent), intent])).values()];
  const allowed = await Promise.all(intents.map(allows));
  const lacking = intents.filter((_, index) => !allowed[index]);
  if (lacking.length === 0) return `all ${intents.length} are granted`;

  const grants = [...new Set(lacking.map((intent) => `${grantFor(intent)}.`))].join(" ");
  const losses = lacking.flatMap(({ otherwise }) => otherwise ?? []);
  if (losses.length === lacking.length) return `it can run, but ${listOf([...new Set(losses)])}. ${grants}`;
  throw new Failure("denied", `${lacking.length} of ${intents.length} are missing`, grants);
}

/** The rights of users' runbooks. One that declares none is named, so that silence is not taken for a pass. */
export async function* checkRunbooks(
  cluster: string,
  runbooks: readonly Playbook[],
  policy: Policy,
  allows: (intent: Intent) => Promise<boolean>,
): AsyncIterable<Check> {
  for (const { name, rights } of runbooks) {
    const { enabled, mode } = policy.playbook(name);
    if (!enabled) continue;
    yield check(`${cluster}: rights of ${name}`, async () =>
      rights ? checkRights(rights, mode !== "observe", allows) : "not checked, because it declares no rights",
    );
  }
}
