import { expect, test } from "vitest";
import { z } from "zod";
import { examine } from "../../../functions/worker/diagnosis/examine.ts";
import { answerOffline } from "../../../functions/worker/diagnosis/offline.ts";
import { fault } from "../../../shared/domain/finding.ts";
import { given } from "../../../shared/domain/inquiry.ts";

const found = fault("cut", {
  subject: { kind: "Node", name: "n1" },
  summary: "n1 is cut off",
  detail: { node: "n1" },
});

function findingsAfter(lookCloser) {
  const playbook = {
    name: "cut",
    layer: "host",
    settings: z.object({}),
    detail: z.object({ node: z.string() }),
    diagnose: () => given(found),
    lookCloser,
  };
  const { result } = answerOffline(
    examine([playbook], {}, {}, () => true),
    () => undefined,
  );
  return result.map(({ verdict, summary }) => `${verdict}: ${summary}`);
}

test("a closer look replaces the fault", () => {
  expect(findingsAfter(() => given([{ ...found, summary: "A rule" }]))).toEqual(["fault: A rule"]);
});

test.each([
  [
    "throws",
    function* () {
      yield* given(0);
      throw new Error("no hops");
    },
    "The cut playbook broke: no hops",
  ],
  ["gives a detail that does not fit", () => given([{ ...found, detail: {} }]), "has a mistake"],
])("a closer look that %s leaves the fault, and adds a doubt", (_, look, words) => {
  expect(findingsAfter(look)).toEqual(["fault: n1 is cut off", expect.stringMatching(`^unsure: .*${words}`)]);
});
