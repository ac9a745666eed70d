import type { Playbook } from "../domain/playbook.ts";
import { type PolicyConfig, resolvePolicy } from "../domain/policy.ts";
import { describePath, type KeyPath, type Mistake } from "./error.ts";
import { explainIssues, nearest, phrase, unknownName } from "./explain.ts";
import type { Config } from "./schema.ts";

export type Configurable = Pick<Playbook, "name" | "settings">;

function repeats(list: string, key: string, values: readonly string[]): Mistake[] {
  return values.flatMap((value, index) => {
    const first = values.indexOf(value);
    const path = [list, index, key];
    const message = `${describePath(path)} is a duplicate of ${describePath([list, first, key])}`;
    return first === index ? [] : [{ path, message }];
  });
}

export function duplicates({ clusters, tokens }: Config): Mistake[] {
  return [
    ...repeats(
      "clusters",
      "name",
      clusters.map(({ name }) => name),
    ),
    ...repeats(
      "tokens",
      "name",
      tokens.map(({ name }) => name),
    ),
    ...repeats(
      "tokens",
      "token",
      tokens.map(({ token }) => token.reveal()),
    ),
  ];
}

export function unknownScopes({ clusters, tokens }: Config): Mistake[] {
  // Cluster API brings clusters that the config does not list.
  if (clusters.some(({ clusterApi }) => clusterApi)) return [];
  const known = clusters.map(({ name }) => name);
  return tokens.flatMap((token, index) =>
    (token.clusters ?? []).flatMap((name, position) => {
      if (known.includes(name)) return [];
      const hint = known.length > 0 ? `Did you mean "${nearest(name, known)}"?` : "List it under clusters";
      const message = `the token "${token.name}" is scoped to "${name}", which is not a configured cluster. ${hint}`;
      return [{ path: ["tokens", index, "clusters", position], message }];
    }),
  );
}

/** Each playbook's settings are checked as it will get them: a cluster's over the fleet's. */
export function badPlaybookSettings(
  config: Config,
  playbooks: readonly Configurable[],
  keysAt: (path: KeyPath) => string[],
): Mistake[] {
  function check(base: KeyPath, written: PolicyConfig | undefined): Mistake[] {
    const policy = resolvePolicy(config.policy, written);
    return Object.keys(written?.playbooks ?? {}).flatMap((name) => {
      const playbook = playbooks.find((candidate) => candidate.name === name);
      if (!playbook)
        return [
          unknownName(
            "playbook",
            base,
            name,
            playbooks.map((known) => known.name),
          ),
        ];
      const { error } = playbook.settings.safeParse(policy.playbook(name).settings, { error: phrase });
      return explainIssues(error?.issues ?? [], [...base, name], keysAt);
    });
  }
  const fleetWide = check(["policy", "playbooks"], config.policy);
  // Every cluster would repeat what it inherits.
  if (fleetWide.length > 0) return fleetWide;
  return config.clusters.flatMap(({ policy }, index) =>
    check(["clusters", index, "policy", "playbooks"], policy),
  );
}
