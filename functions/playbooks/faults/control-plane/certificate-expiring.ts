import { fault, healthy, skipped, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { formatDuration, MINUTE } from "../../../../shared/domain/time.ts";
import {
  DUE_MS,
  describeEnd,
  endsWithin,
  provedRenewed,
  Renewal,
  renew,
  renewalOf,
  SOON_MS,
  surveyCertificates,
} from "../../lib/control-plane/certificates.ts";
import { apiWindows, WINDOW_MS } from "../../lib/control-plane/counters.ts";
import { hasAlert } from "../../lib/control-plane/etcd.ts";
import { answering, blind, surveyPlane, wholeCluster } from "../../lib/control-plane/survey.ts";
import { defineFault } from "../define-fault.ts";

const ALERT = "KubeClientCertificateExpiration";
const { spec, isAsked } = answering("certificate-expiring", [ALERT]);

/** A patrol reads only this certificate, so it cannot tell that another has been renewed. */
const SERVED = "the API server's certificate";

export const certificateExpiring = defineFault({
  ...spec,
  title: "A certificate of the control plane expires within a week",
  page: "control-plane",
  risk: "approve",
  causes: {
    "client-certificate-expiring": {
      title: "A client outside the control plane has a certificate that expires within a week",
      risk: "escalate",
    },
  },
  layer: "certificates",
  examines: ["cluster", "host"],
  detail: Renewal,
  *diagnose(input): Inquiry<Verdict<Renewal>> {
    const { now } = input;
    const plane = yield* surveyPlane(input);
    const { certificate: served, endpoint } = plane.health ?? {};
    const shown =
      served && `The API server's certificate (${served.subject}) at ${endpoint} ${describeEnd(served, now)}`;
    const servesOld = served !== undefined && endsWithin(served, now, SOON_MS);
    const asked = isAsked(input);
    if (!servesOld && !asked && !plane.bare) {
      if (!served || !shown) return skipped("The API server's certificate was not read");
      return healthy(shown, {
        item: SERVED,
        ...(endsWithin(served, now, DUE_MS) && { warnings: [`${shown}.`] }),
      });
    }

    const { holdings, lack } = yield* surveyCertificates(plane);
    const found = renewalOf(input, plane, holdings, (one) => endsWithin(one, now, SOON_MS));
    if (found) {
      const { hosts, ...rest } = found;
      return fault("certificate-expiring", {
        ...rest,
        item: servesOld ? SERVED : undefined,
        about: hosts.length === plane.hosts.length ? undefined : hosts.map(({ name }) => name),
      });
    }
    const unplaced = { subject: wholeCluster(input), evidence: lack && [lack.reason], detail: { hosts: [] } };
    if (servesOld && shown)
      return fault("certificate-expiring", { ...unplaced, item: SERVED, summary: shown });

    if (hasAlert(input, ALERT)) {
      const { windows, unread } = yield* apiWindows();
      const requests = windows.reduce(
        (sum, { before, after }) => sum + after.withExpiringCertificate - before.withExpiringCertificate,
        0,
      );
      const summary = `In ${formatDuration(WINDOW_MS)}, ${requests} requests came with a client certificate that expires within a week`;
      if (requests > 0) return fault("client-certificate-expiring", { ...unplaced, summary });
      if (unread) return unsure(unread, "Let kubemend reach each API server at its own address.");
    }
    if (lack) return blind(lack, asked);
    return holdings.length > 0 || hasAlert(input, ALERT)
      ? healthy("Found no certificate that expires within a week")
      : skipped("Found no certificates of a control plane");
  },
  plan: ({ cause, detail }, { distribution }) =>
    cause === "certificate-expiring"
      ? renew(detail, distribution)
      : {
          instructions: [
            "The API server does not say whose it is. Check the kubelets' client certificates, and the kubeconfigs of people, pipelines and kubemend itself. The audit log lists who calls.",
          ],
          permanentFix: ["Let kubelets rotate their certificates, and give programs service account tokens."],
        },
  verify: provedRenewed,
  proofTimeMs: () => 6 * MINUTE,
});
