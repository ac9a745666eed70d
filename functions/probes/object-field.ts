import { z } from "zod";
import { absent } from "../../shared/domain/evidence.ts";
import { objectField } from "../../shared/domain/facts/object-field.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { defineProbe } from "../worker/probe.ts";

const Live = z.looseObject({ metadata: z.looseObject({ uid: z.string() }) });
const Fields = z.record(z.string(), z.unknown());

export const objectFieldProbe = defineProbe(objectField, "api", async ({ object, path }, { kube }) => {
  if (object.plural.toLowerCase() === "secrets") {
    throw new Failure(
      "refused",
      "A Secret cannot be evidence, since evidence is stored",
      "Read another object.",
    );
  }
  const live = await kube.getObject(object, Live);
  if (live === absent) return absent;
  const value = path.reduce<unknown>((parent, key) => Fields.safeParse(parent).data?.[key], live);
  return { uid: live.metadata.uid, value: z.json().parse(value ?? null) };
});
