import { redactText } from "./redact.ts";
import { sentence } from "./text.ts";
export type FailureKind =
  /** No answer, a time-out or a 5xx. A retry may help, and a write may or may not have happened. */
  | "unavailable"
  /** The credentials are refused, or lack a right. */
  | "denied"
  /** A conditional write lost against a newer version, or the object exists already. */
  | "conflict"
  /** The request was understood and turned down, or cannot be made as configured. */
  | "refused";

/** An outside call that failed. The client classifies it once; callers never match on its text. */
export class Failure extends Error {
  readonly kind: FailureKind;
  /** What a person can do about it. */
  readonly remedy: string;

  constructor(kind: FailureKind, reason: string, remedy: string, options?: ErrorOptions) {
    // Most reasons quote another program, and all of them end in the log or the journal.
    super(redactText(reason), options);
    this.name = "Failure";
    this.kind = kind;
    this.remedy = remedy;
  }
}

/** A request from a person that is turned down, with a reason meant for that person. */
export class Refusal extends Error {
  readonly kind: "invalid" | "forbidden" | "not-found" | "conflict" | "too-many";

  constructor(kind: Refusal["kind"], reason: string) {
    super(reason);
    this.name = "Refusal";
    this.kind = kind;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** With its remedy, if it has one. */
export function reasonOf(error: unknown): string {
  return error instanceof Failure ? `${sentence(error.message)} ${error.remedy}` : messageOf(error);
}
