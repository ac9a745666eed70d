// Every fault on the simulation of every stock install, and then with each of its probes failing in turn.
import { basename } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { EXIT } from "../../functions/terminal/exit.ts";
import { allParts } from "../support/all-parts.ts";
import type { Fixture } from "../support/fixture.ts";
import { alarmsIn } from "../support/test-fault.ts";
import { failEachProbe } from "./failed-probes.ts";
import { faults } from "./faults.ts";
import { profiles } from "./profiles/index.ts";
import { recorder } from "./recording.ts";
import { simulateInstall } from "./simulate.ts";
import { wrongWords } from "./words.ts";

// With the clock at rest, the cases of a profile share most of their evidence.
vi.setSystemTime(Date.now());
const parts = await allParts();
afterAll(parts.close);

async function failProbes(recording, diagnosis) {
  const gaps = await failEachProbe(recording, diagnosis);
  // A second owner of an address that has yet to take any traffic has no symptom but its answer to ARP.
  if (gaps.length > 0) expect(diagnosis.findings[0].cause, `${gaps}`).toBe("duplicate-ip");
}

describe.each(profiles)("the simulation of $name", (install) => {
  const record = recorder(parts, { settings: { "cloud-taint-stuck": { grace: "0s" } } });

  async function diagnose(inject, check) {
    const { cluster, unanswered } = simulateInstall(install, inject);
    const recording = record(cluster, () => simulateInstall(install, inject).cluster);
    const diagnosis = await recording.diagnose();
    check(diagnosis);
    await failProbes(recording, diagnosis);
    expect(unanswered, `The simulation does not know ${unanswered}`).toEqual([]);
    expect(cluster.kube.writes).toEqual([]);
  }

  test("healthy", () =>
    diagnose(undefined, ({ findings, exitCode }) => {
      expect(exitCode, alarmsIn(findings).join("\n")).toBe(EXIT.ok);
      expect(alarmsIn(findings)).toEqual([]);
      const of = (name: string) => findings.filter(({ playbook }) => playbook === name);
      expect(of("paths")[0].summary).toMatch(/reach each other, Services and DNS/);
      expect(of("kube-proxy-down").every(({ verdict }) => verdict === "healthy")).toBe(
        Boolean(install.proxy),
      );
    }));

  for (const { name, cause = name, whyNot, whyUnsure, inject, says } of faults) {
    const reason = whyNot?.(install);
    test.skipIf(reason)(reason ? `${name}: ${reason}` : name, () =>
      diagnose(inject, ({ findings, rootCauses, exitCode }) => {
        const [verdict, exit] = whyUnsure?.(install) ? ["unsure", EXIT.unsure] : ["fault", EXIT.failed];
        const named = rootCauses.map(({ finding }) => [finding.cause, finding.verdict]);
        expect(named, alarmsIn(findings).join("\n")).toEqual([
          [typeof cause === "string" ? cause : cause(install), verdict],
        ]);
        expect(exitCode).toBe(exit);
        const wrong = wrongWords(rootCauses[0], install, says?.(install));
        expect.soft(wrong, wrong).toBe("");
      }),
    );
  }
});

const files = import.meta.glob<Fixture | Fixture[]>("../fixtures/*.ts", { eager: true, import: "default" });
const fixtures = Object.entries(files).flatMap(([file, exported]) =>
  [exported]
    .flat()
    .map((fixture) => [`${basename(file, ".ts")}, ${fixture.variant ?? fixture.cause}`, fixture]),
);

test.each(fixtures)("the fixture %s, as its probes fail", async (_, fixture) => {
  function build() {
    const cluster = simulateCluster(fixture.cluster);
    fixture.arrange?.(cluster);
    return cluster;
  }
  const cluster = build();
  const own = await allParts(cluster);
  onTestFinished(own.close);
  const recording = recorder(own, fixture)(cluster, build);
  const diagnosis = await recording.diagnose();
  expect(diagnosis.findings[0].playbook).toBe(fixture.playbook);
  await failProbes(recording, diagnosis);
});
