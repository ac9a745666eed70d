import { z } from "zod";

const MASK = "<secret>";

/** Prints as a mask everywhere, so no log call has to remember to hide it. */
export class Secret {
  readonly #value: string;

  constructor(value: string) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return MASK;
  }
}

export const SecretText = z
  .string()
  .min(1, "must not be empty")
  .transform((value) => new Secret(value));
