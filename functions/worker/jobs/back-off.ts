import { MINUTE, SECOND } from "../../../shared/domain/time.ts";

export function backOffMs(failures: number): number {
  return Math.min(SECOND * 2 ** failures, 5 * MINUTE);
}
