import { z } from "zod";
import { code } from "../../../../shared/domain/advice.ts";
import { absent } from "../../../../shared/domain/evidence.ts";
import { type Server, serverState } from "../../../../shared/domain/facts/control-plane.ts";
import { hostFiles } from "../../../../shared/domain/facts/install.ts";
import { fault, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";
import { DISTRIBUTIONS } from "../../distributions/index.ts";
import { unitStatus } from "../../distributions/systemd.ts";
import { withError } from "../../lib/errors/conclusion.ts";
import { wordsAt } from "../../lib/node/unit-errors.ts";
import { serviceAt } from "../../lib/node/units.ts";
import { defineFault } from "../define-fault.ts";

const Detail = z.object({ unit: z.string() });
type Detail = z.infer<typeof Detail>;

const INSTALLS = DISTRIBUTIONS.flatMap(({ onHost }) => onHost ?? []);
const KUBECONFIG = "/etc/kubernetes/kubelet.conf";
/** The kubelet asks for its first certificate with this, and kubeadm removes it when the join ends. */
const JOINING = "/etc/kubernetes/bootstrap-kubelet.conf";

/** An installed kubelet exits on one of these until kubeadm has given it its files. */
const BEFORE_A_JOIN = ["kubelet-config-missing", "client-ca-missing", "kubelet-kubeconfig-missing"];

function* examine(server: Server, name: string, paths: string[]): Inquiry<Verdict<Detail> | undefined> {
  const found = yield* serviceAt(server, name);
  const hasJoined = paths.includes(KUBECONFIG);
  const joining = name === "kubelet" && !hasJoined && paths.includes(JOINING);
  const failed = found.state === "crash-looping" || found.unit.activeState === "failed";
  const waits = found.state === "starting" || (found.state === "running" && joining);
  if (!failed && !waits && !(found.state === "running" && name.startsWith("rke2"))) return undefined;

  const { error, crashes, tail } = yield* wordsAt(server, found);
  const exits = failed || crashes;
  // A sound unit logs errors too while it starts, so only a known one counts.
  if (!exits && !(waits && error?.known)) return undefined;
  if (!hasJoined && BEFORE_A_JOIN.includes(error?.known ?? ""))
    return skipped(`The kubelet on ${server.node} waits for kubeadm to join it to a cluster`);
  const verdict = fault("unit-cannot-start", {
    subject: { kind: "Host", name: server.node },
    summary: `${name} ${exits ? "exits with an error" : "has not finished starting"} on ${server.node}`,
    evidence: [found.seen, ...tail],
    detail: { unit: name },
  });
  return withError(verdict, error);
}

function* examineHost(address: string): Inquiry<Verdict<Detail>> {
  const server = { node: address, address };
  const asked = [...INSTALLS.map(({ folder }) => folder), KUBECONFIG, JOINING];
  const paths = (yield* readList(hostFiles({ place: { address }, paths: asked }))).map(({ path }) => path);
  const { units } = INSTALLS.find(({ folder }) => paths.includes(folder)) ?? {};
  if (!units) return skipped(`No kubelet has run on ${address}`);
  if ((yield* read(serverState(server))) !== absent)
    return skipped(`The checks of the control plane read the units of ${address}`);
  const verdicts = yield* all(units.map((unit) => examine(server, unit, paths)));
  return verdicts.find(Boolean) ?? skipped(`No unit of a node fails on ${address}`);
}

export const unitCannotStart = defineFault({
  name: "unit-cannot-start",
  title: "A host's kubelet or runtime fails, so it cannot become a node",
  page: "errors",
  risk: "escalate",
  layer: "runtime",
  examines: ["host"],
  detail: Detail,
  diagnose: ({ targets }) =>
    all(
      targets
        .flatMap(({ address }) => address ?? [])
        // --host is also an installer's preflight, which a missing right must not fail.
        .map((address) =>
          orElse(examineHost(address), ({ reason, remedy }) => ({
            ...skipped(`The units of ${address} were not read`),
            warnings: [`${reason}. ${remedy}`],
          })),
        ),
    ),
  plan: ({ subject, detail }) => ({
    instructions: [`On ${subject.name}, see the rest with:`, code(unitStatus(detail.unit))],
    permanentFix: ["Make the same change in the node's image, or in the installer's settings."],
  }),
});
