import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { describeSubject, ObjectRef } from "../target.ts";

/** One field of any object but a Secret. `value` is null when it is unset, and the fact is absent when the object is. */
export const objectField = defineFact({
  name: "object-field",
  args: z.strictObject({ object: ObjectRef, path: z.array(z.string()).min(1) }),
  value: z.object({ uid: z.string(), value: z.json() }),
  describe: ({ object, path }) => `${path.join(".")} of ${describeSubject(object)}`,
});
