import type { Compilable, QueryResult } from "kysely";
import type { Session, Value } from "./database.ts";
import type { Dialect } from "./dialects.ts";

/** A flag, a value's absence and a list's length decide a query's shape. All else is a parameter. */
type Input = Value | readonly string[] | boolean | undefined;

/** No real parameter starts with it, since PostgreSQL refuses NUL. */
const SLOT = "\0";

/** The parameters in order, and a key that is the same for inputs of one shape. */
function split(inputs: Record<string, Input>): { shape: string; values: Value[] } {
  let shape = "";
  const values: Value[] = [];
  for (const name in inputs) {
    const input = inputs[name];
    if (typeof input === "boolean") shape += `${name}=${input} `;
    else if (input !== undefined) {
      const count = typeof input === "object" && input !== null ? values.push(...input) : values.push(input);
      shape += `${name}@${count} `;
    }
  }
  return { shape, values };
}

function slotsFor<Inputs extends Record<string, Input>>(inputs: Inputs): Inputs {
  let position = 0;
  const slot = () => `${SLOT}${position++}`;
  const slots = Object.entries(inputs).map(([name, input]) => {
    if (typeof input === "boolean" || input === undefined) return [name, input];
    return [name, Array.isArray(input) ? input.map(slot) : slot()];
  });
  return Object.fromEntries(slots);
}

/**
 * Builds a query once for each of its shapes. On SQLite, building one costs more than running it.
 * `build` is handed placeholders in place of the parameters, so it may only pass them on to the query.
 */
export function prepared<Inputs extends Record<string, Input>, Row>(
  build: (session: Session, inputs: Inputs) => Compilable<Row>,
): (session: Session, inputs: Inputs) => Promise<QueryResult<Row>> {
  function compile(session: Session, inputs: Inputs) {
    const query = build(session, slotsFor(inputs)).compile();
    const slots = query.parameters.map((given) =>
      typeof given === "string" && given.startsWith(SLOT) ? Number(given.slice(SLOT.length)) : undefined,
    );
    return { query, slots };
  }
  const compiled = new Map<Dialect, Map<string, ReturnType<typeof compile>>>();
  return (session, inputs) => {
    const { shape, values } = split(inputs);
    let found = compiled.get(session.dialect)?.get(shape);
    if (!found) {
      found = compile(session, inputs);
      compiled.set(session.dialect, (compiled.get(session.dialect) ?? new Map()).set(shape, found));
    }
    const { query, slots } = found;
    const parameters = slots.map((slot, index) =>
      slot === undefined ? query.parameters[index] : values[slot],
    );
    return session.run<Row>({ sql: query.sql, parameters });
  };
}
