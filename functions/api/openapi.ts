import type { Hono, MiddlewareHandler } from "hono";
import { findTargetHandler } from "hono/utils/handler";
import { z } from "zod";
import manifest from "../../package.json" with { type: "json" };
import { ProblemBody } from "./problem.ts";

export interface Operation {
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType;
  response?: z.ZodType;
  /** Of a success. 200 unless given. */
  status?: number;
  /** Of a success. JSON unless given. */
  contentType?: string;
}

const operations = new WeakMap<object, Operation>();

/** Puts its route into /openapi.json. The role comes from the route's `allow`. */
export function documented(operation: Operation): MiddlewareHandler {
  const marker: MiddlewareHandler = (_, next) => next();
  operations.set(marker, operation);
  return marker;
}

function jsonSchema(schema: z.ZodType, io: "input" | "output") {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

function parametersOf(path: string, query: z.ZodObject | undefined) {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const { properties = {}, required = [] } = query ? jsonSchema(query, "input") : {};
  const inQuery = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  return [...inPath, ...inQuery];
}

function describeOperation(path: string, operation: Operation, role: unknown) {
  const { summary, query, body, response, status = 200, contentType = "application/json" } = operation;
  const content = { [contentType]: response ? { schema: jsonSchema(response, "output") } : {} };
  return {
    summary,
    ...(typeof role === "string" && { description: `Needs a token with the role ${role}.` }),
    security: role ? [{ bearer: [] }, { basic: [] }] : [],
    parameters: parametersOf(path, query),
    ...(body && {
      requestBody: {
        required: !body.safeParse({}).success,
        content: { "application/json": { schema: jsonSchema(body, "input") } },
      },
    }),
    responses: {
      [status]: { description: "Success", content },
      default: { $ref: "#/components/responses/Problem" },
    },
  };
}

export function openApiDocument(app: Hono): object {
  const routes = app.routes.map((route) => ({ ...route, handler: findTargetHandler(route.handler) }));
  const paths: Record<string, Record<string, object>> = {};
  for (const { method, path, handler } of routes) {
    const operation = operations.get(handler);
    if (!operation) continue;
    const [role] = routes.flatMap((other) =>
      other.method === method && other.path === path && "role" in other.handler ? [other.handler.role] : [],
    );
    const template = path.replace(/:(\w+)/g, "{$1}");
    paths[template] = {
      ...paths[template],
      [method.toLowerCase()]: describeOperation(path, operation, role),
    };
  }
  const problem = { "application/problem+json": { schema: jsonSchema(ProblemBody, "output") } };
  return {
    openapi: "3.1.0",
    info: { title: "kubemend", version: manifest.version, description: manifest.description },
    paths,
    components: {
      responses: { Problem: { description: "`detail` names the cause", content: problem } },
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        basic: { type: "http", scheme: "basic", description: "Any user name, and the token as the password" },
      },
    },
  };
}
