import type { Session } from "./database.ts";
import { prepared } from "./prepared.ts";

const readClock = prepared(({ db, dialect }) => db.selectNoFrom(dialect.now.as("now")));

export async function now(session: Session): Promise<number> {
  return Number((await readClock(session, {})).rows[0]?.now);
}
