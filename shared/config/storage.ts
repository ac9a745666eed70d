import { z } from "zod";
import { SecretText } from "../domain/secret.ts";

export const storageKeys = {
  store: z.strictObject({ url: SecretText.optional() }).prefault({}),
  queue: z.strictObject({ url: SecretText.prefault("local:") }).prefault({}),
};
