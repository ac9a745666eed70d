// A STAND-IN for vCenter's SOAP API, after govmomi's types. It has what govmomi's simulator lacks: a time filter,
// keys that wrap, sessions that expire, paged properties and hosts that stop responding.
import { randomUUID } from "node:crypto";
import { localServer, type Reply } from "./local-server.ts";

const MOST_COLLECTORS = 32;
const OBJECTS_PER_PAGE = 2;

const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const unescaped = (text?: string) => text?.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
const ref = (name: string, type: string, id: string) => `<${name} type="${type}">${id}</${name}>`;

const envelope = (status: number, body: string, headers = {}): Reply => [
  status,
  `<?xml version="1.0" encoding="UTF-8"?>
<soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><soapenv:Body>${body}</soapenv:Body></soapenv:Envelope>`,
  { "content-type": "text/xml; charset=utf-8", ...headers },
];
const fault = (name: string, text = "") =>
  envelope(
    500,
    `<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring>${text}</faultstring><detail><${name}Fault xmlns="urn:vim25" xsi:type="${name}"></${name}Fault></detail></soapenv:Fault>`,
  );

function eventXml({ name, key, time, vm, host, user }) {
  const extended = name.includes(".");
  return `<returnval xsi:type="${extended ? "EventEx" : name}"><key>${key}</key><chainId>${key}</chainId>
    <createdTime>${new Date(time).toISOString()}</createdTime><userName>${escaped(user)}</userName>
    ${host ? `<host><name>${host.name}</name>${ref("host", "HostSystem", host.id)}</host>` : ""}
    ${vm ? `<vm><name>${vm.name}</name>${ref("vm", "VirtualMachine", vm.id)}</vm>` : ""}
    <fullFormattedMessage>${name} on ${(vm ?? host)?.name}</fullFormattedMessage>${extended ? `<eventTypeId>${name}</eventTypeId>` : ""}</returnval>`;
}

export async function vcenterStandIn() {
  const login = { username: "kubemend@vsphere.local", password: `<&"${randomUUID()}` };
  const sessions = new Map<string, Map<string, object[]>>();
  const [hosts, vms, events] = [[], [], []];
  const pages = new Map<string, string[]>();
  const state = { nextKey: 1, clockOffsetMs: 0, onPower: (_vm) => {} };
  const now = () => Date.now() + state.clockOffsetMs;

  function post(name: string, { vm = undefined, host = vm?.host, time = now(), user = "" } = {}) {
    const event = { name, key: state.nextKey, time, vm, host, user };
    state.nextKey = (state.nextKey + 1) | 0;
    events.push(event);
    return event;
  }

  function setPower(vm, power: string, user = "") {
    vm.power = power;
    post(
      { poweredOn: "VmPoweredOnEvent", poweredOff: "VmPoweredOffEvent", suspended: "VmSuspendedEvent" }[
        power
      ],
      { vm, user },
    );
    state.onPower(vm);
  }

  const valuesOf = {
    VirtualMachine: (vm) => ({
      name: vm.name,
      "config.uuid": vm.uuid,
      "runtime.powerState": vm.power,
      "runtime.connectionState": vm.host.connection === "connected" ? "connected" : "disconnected",
    }),
    HostSystem: (host) => ({
      name: host.name,
      "runtime.connectionState": host.connection,
      "runtime.inMaintenanceMode": host.inMaintenance,
    }),
    Task: () => ({ info: "<state>success</state>" }),
  };

  function propertyPage(objects: string[]) {
    const token = objects.length > OBJECTS_PER_PAGE ? randomUUID() : undefined;
    if (token) pages.set(token, objects.slice(OBJECTS_PER_PAGE));
    return objects.length > 0
      ? `<returnval>${token ? `<token>${token}</token>` : ""}${objects.slice(0, OBJECTS_PER_PAGE).join("")}</returnval>`
      : "";
  }

  const server = await localServer(({ url, headers, body }) => {
    const method = /<(\w+) xmlns="urn:vim25">/.exec(body)?.[1];
    if (url.pathname !== "/sdk" || !method || !headers.soapaction?.startsWith("urn:vim25/"))
      return [404, "Not found"];
    const all = (name: string) =>
      [...body.matchAll(new RegExp(`<${name}(?: [^>]*)?>([^<]+)</${name}>`, "g"))].map(([, text]) =>
        unescaped(text),
      );
    const one = (name: string) => all(name)[0];
    const answer = (inner = "", extra = {}) =>
      envelope(200, `<${method}Response xmlns="urn:vim25">${inner}</${method}Response>`, extra);
    const vmRefs = (found) => answer(found.map(({ id }) => ref("returnval", "VirtualMachine", id)).join(""));
    const matching = () =>
      events
        .filter(
          ({ name, time }) =>
            all("eventTypeId").includes(name) && time >= Date.parse(one("beginTime") ?? "1970"),
        )
        .filter(({ vm }) => !one("entity") || vm?.id === one("entity"))
        .sort((a, b) => a.time - b.time);

    if (method === "RetrieveServiceContent") {
      const managers = ["sessionManager", "eventManager", "searchIndex", "propertyCollector", "viewManager"];
      const refs = managers.map((name) => ref(name, name[0].toUpperCase() + name.slice(1), name));
      return answer(`<returnval>${ref("rootFolder", "Folder", "group-d1")}${refs.join("")}</returnval>`);
    }
    if (method === "Login") {
      if (one("userName") !== login.username || one("password") !== login.password)
        return fault("InvalidLogin", "Cannot complete login due to an incorrect user name or password.");
      const cookie = `vmware_soap_session="${randomUUID()}"`;
      sessions.set(cookie, new Map());
      return answer("<returnval><key>1</key></returnval>", {
        "set-cookie": `${cookie}; Path=/; HttpOnly; Secure;`,
      });
    }

    const collectors = sessions.get(headers.cookie);
    if (!collectors && method === "RetrievePropertiesEx") {
      return answer(
        `<returnval><objects>${ref("obj", one("type"), one("obj"))}<missingSet><path>name</path><fault><fault xsi:type="NotAuthenticated"></fault></fault></missingSet></objects></returnval>`,
      );
    }
    if (!collectors) return fault("NotAuthenticated", "The session is not authenticated.");
    const vm = vms.find(({ id }) => id === one("_this"));

    switch (method) {
      case "Logout":
        sessions.delete(headers.cookie);
        return answer();
      case "CurrentTime":
        return answer(`<returnval>${new Date(now()).toISOString()}</returnval>`);
      case "CreateCollectorForEvents": {
        if (collectors.size >= MOST_COLLECTORS) return fault("InvalidState");
        const id = `session[${randomUUID()}]`;
        collectors.set(id, matching());
        return answer(ref("returnval", "EventHistoryCollector", id));
      }
      case "ReadNextEvents":
        if (!collectors.has(one("_this"))) return fault("ManagedObjectNotFound");
        return answer(
          collectors
            .get(one("_this"))
            .splice(0, Number(one("maxCount")))
            .map(eventXml)
            .join(""),
        );
      case "DestroyCollector":
        collectors.delete(one("_this"));
        return answer();
      case "QueryEvents":
        return answer(matching().map(eventXml).join(""));
      case "FindByUuid":
        return vmRefs(vms.filter(({ uuid }) => uuid === one("uuid")));
      case "FindAllByIp":
        return vmRefs(vms.filter(({ address, power }) => address === one("ip") && power === "poweredOn"));
      case "CreateContainerView":
        return answer(ref("returnval", "ContainerView", "view-1"));
      case "DestroyView":
        return answer();
      case "RetrievePropertiesEx": {
        const [type, start] = [one("type"), one("obj")];
        const found = {
          HostSystem: hosts,
          Task: [{ id: start }],
          VirtualMachine: vms.filter(({ id, host }) => [id, host.id].includes(start)),
        }[type];
        if (found.length === 0 && start.startsWith("vm-")) return fault("ManagedObjectNotFound");
        const properties = (object) =>
          all("pathSet").map(
            (path) =>
              `<propSet><name>${path}</name><val xsi:type="xsd:anyType">${valuesOf[type](object)[path]}</val></propSet>`,
          );
        return answer(
          propertyPage(
            found.map(
              (object) => `<objects>${ref("obj", type, object.id)}${properties(object).join("")}</objects>`,
            ),
          ),
        );
      }
      case "ContinueRetrievePropertiesEx":
        return answer(propertyPage(pages.get(one("token"))));
      case "PowerOnVM_Task":
        setPower(vm, "poweredOn", login.username);
        return answer(ref("returnval", "Task", "task-1"));
      case "ShutdownGuest":
        setPower(vm, "poweredOff", login.username);
        return answer();
      default:
        return fault("MethodNotFound");
    }
  });

  return Object.assign(server, {
    config: { url: server.url, ...login },
    state,
    sessions,
    post,
    setPower,
    methods: () => server.calls.map(({ body }) => /<(\w+) xmlns="urn:vim25">/.exec(body)?.[1]),
    addHost(name: string) {
      hosts.push({ id: `host-${hosts.length + 1}`, name, connection: "connected", inMaintenance: false });
      return hosts.at(-1);
    },
    addVm(name: string, host, { uuid = randomUUID(), address = undefined } = {}) {
      vms.push({ id: `vm-${vms.length + 1}`, name, host, uuid, address, power: "poweredOn" });
      return vms.at(-1);
    },
  });
}
