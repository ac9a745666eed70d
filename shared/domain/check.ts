import { Failure, messageOf } from "./failure.ts";

/** One line of `config check --connect`. */
export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  remedy?: string;
}

/** `attempt` says what it found, or throws. */
export async function check(name: string, attempt: () => Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, detail: await attempt() };
  } catch (error) {
    return {
      name,
      ok: false,
      detail: messageOf(error),
      ...(error instanceof Failure && { remedy: error.remedy }),
    };
  }
}
