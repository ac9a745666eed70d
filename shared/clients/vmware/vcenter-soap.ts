import { hostOf, type VcenterConfig } from "../../config/vmware.ts";
import { Failure, type FailureKind } from "../../domain/failure.ts";
import type { Outbound } from "../outbound.ts";
import { quoteAnswer } from "../quote.ts";
import { statusFailure, unreadable } from "./vendor-answer.ts";
import { listAt, memberAt, parseXml, TYPE, textAt } from "./xml.ts";

// Every vCenter still in service speaks this version, and it has all that is used here.
const API_VERSION = "6.5";

export interface ManagedRef {
  type: string;
  value: string;
}

/** A method's arguments, in the order of its schema. An object with `type` and `value` is a reference. */
export interface Arguments {
  [name: string]: Argument | Argument[] | undefined;
}
type Argument = string | number | boolean | ManagedRef | Arguments;

const RIGHTS = "Check its username and password under vcenters, and the account's role.";
const KINDS: Record<string, FailureKind> = {
  InvalidLogin: "denied",
  NoPermission: "denied",
  NotAuthenticated: "denied",
  InvalidPowerState: "conflict",
  HostCommunication: "unavailable",
  SystemError: "unavailable",
};

export class VimFault extends Failure {
  readonly fault: string;

  constructor(service: string, method: string, fault: string, detail = "") {
    const kind = KINDS[fault] ?? "refused";
    const reason = `${service} turned down ${method} with ${fault}${detail && `: ${detail}`}`;
    super(kind, reason, kind === "denied" ? RIGHTS : "Look at vCenter's recent tasks and events.");
    this.fault = fault;
  }
}

export const isFault = (error: unknown, fault: string) => error instanceof VimFault && error.fault === fault;

export function refAt(value: unknown, ...path: string[]): ManagedRef | undefined {
  const [type, id] = [textAt(value, ...path, "type"), textAt(value, ...path, "value")];
  return type && id ? { type, value: id } : undefined;
}

const escaped = (text: string) => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

function element(name: string, argument: Argument): string {
  if (typeof argument !== "object") return `<${name}>${escaped(String(argument))}</${name}>`;
  const ref = refAt(argument);
  if (ref) return `<${name} type="${escaped(ref.type)}">${escaped(ref.value)}</${name}>`;
  const kind = textAt(argument, TYPE);
  return `<${name}${kind ? ` xsi:type="${kind}"` : ""}>${elements({ ...argument, [TYPE]: undefined })}</${name}>`;
}

function elements(members: Arguments): string {
  return Object.entries(members)
    .flatMap(([name, value]) => [value ?? []].flat().map((item) => element(name, item)))
    .join("");
}

function envelope(method: string, on: ManagedRef, members: Arguments): string {
  const namespaces =
    'xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"';
  const call = `<${method} xmlns="urn:vim25">${elements({ _this: on, ...members })}</${method}>`;
  return `<?xml version="1.0" encoding="UTF-8"?><s:Envelope ${namespaces}><s:Body>${call}</s:Body></s:Envelope>`;
}

function faultIn(service: string, method: string, fault: unknown, sent: (string | undefined)[]): VimFault {
  const [element = "", detail] = Object.entries(memberAt(fault, "detail") ?? {})[0] ?? [];
  const name = textAt(detail, TYPE) ?? (element.replace(/Fault$/, "") || "a fault");
  return new VimFault(
    service,
    method,
    quoteAnswer(name, sent),
    quoteAnswer(textAt(fault, "faultstring") ?? "", sent),
  );
}

/** A property read on a dead session succeeds, with the fault in place of each property. */
function saysNotAuthenticated(results: unknown[]): boolean {
  const missing = results
    .flatMap((result) => listAt(result, "objects"))
    .flatMap((object) => listAt(object, "missingSet"));
  return missing.some((property) => textAt(property, "fault", "fault", TYPE) === "NotAuthenticated");
}

export type Service =
  "sessionManager" | "eventManager" | "searchIndex" | "propertyCollector" | "viewManager" | "rootFolder";
export const SERVICE_INSTANCE: ManagedRef = { type: "ServiceInstance", value: "ServiceInstance" };

export interface Session {
  service(name: Service): Promise<ManagedRef>;
  /** Gives each `returnval`. */
  call(method: string, on: ManagedRef | Service, members?: Arguments): Promise<unknown[]>;
  /** Runs `work` signed in, and once more if the session turns out to have expired, since its collectors and views died with it. */
  signedIn<T>(work: () => Promise<T>): Promise<T>;
  /** Never throws: a session that cannot be ended runs out by itself. */
  signOut(): Promise<void>;
}

export function soapSession(config: VcenterConfig, http: Outbound): Session {
  const name = `vCenter ${hostOf(config.url)}`;
  let cookie: string | undefined;
  let content: unknown;

  async function post(method: string, on: ManagedRef, members: Arguments): Promise<unknown[]> {
    const headers = {
      "content-type": "text/xml; charset=utf-8",
      soapaction: `urn:vim25/${API_VERSION}`,
      ...(cookie && { cookie }),
    };
    const response = await http.fetch(new URL("/sdk", config.url), {
      method: "POST",
      headers,
      body: envelope(method, on, members),
    });
    const body = memberAt(await parseXml(await response.text()).catch(() => undefined), "Body");
    const fault = memberAt(body, "Fault");
    if (fault) throw faultIn(name, method, fault, [config.password.reveal(), cookie?.split(/[="]+/)[1]]);
    if (!response.ok) throw statusFailure(name, method, response.status, "", RIGHTS);
    if (memberAt(body, `${method}Response`) === undefined) throw unreadable(name, method);

    if (method === "Login")
      cookie = /vmware_soap_session=[^;]*/.exec(response.headers.get("set-cookie") ?? "")?.[0];
    const results = listAt(body, `${method}Response`, "returnval");
    if (saysNotAuthenticated(results)) throw new VimFault(name, method, "NotAuthenticated");
    return results;
  }

  async function service(wanted: Service): Promise<ManagedRef> {
    content ??= (await post("RetrieveServiceContent", SERVICE_INSTANCE, {}))[0];
    const ref = refAt(content, wanted);
    if (!ref) throw unreadable(name, `its ${wanted}`);
    return ref;
  }

  const call: Session["call"] = async (method, on, members = {}) =>
    post(method, typeof on === "string" ? await service(on) : on, members);

  async function signIn(): Promise<void> {
    cookie = undefined;
    await call("Login", "sessionManager", { userName: config.username, password: config.password.reveal() });
  }

  return {
    service,
    call,
    async signedIn(work) {
      if (!cookie) await signIn();
      try {
        return await work();
      } catch (error) {
        if (!isFault(error, "NotAuthenticated")) throw error;
        await signIn();
        return work();
      }
    },
    async signOut() {
      if (cookie) await call("Logout", "sessionManager").catch(() => {});
      cookie = undefined;
    },
  };
}
