type Write = (fields: object, message: string) => void;

/** The part of pino that the code uses. */
export interface Log {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}

const drop: Write = () => {};
export const silentLog: Log = { debug: drop, info: drop, warn: drop, error: drop };
