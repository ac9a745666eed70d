import ipaddr from "ipaddr.js";
import type { Requested } from "../domain/facts/certificate-requests.ts";

// Node reads certificates, but not requests for them (RFC 2986). The API server has checked the signature.

interface Element {
  tag: number;
  body: Buffer;
}

// Object identifiers, as their encoded bytes.
const COMMON_NAME = "550403";
const ORGANIZATION = "55040a";
const EXTENSION_REQUEST = "2a864886f70d01090e";
const ALTERNATIVE_NAMES = "551d11";

const DNS_NAME = 0x82;
const IP_ADDRESS = 0x87;

/** The DER elements that lie side by side in `bytes`. */
function split(bytes: Buffer): Element[] {
  const elements: Element[] = [];
  for (let at = 0; at < bytes.length; ) {
    const [tag, first] = [bytes.readUInt8(at), bytes.readUInt8(at + 1)];
    const lengthBytes = first < 0x80 ? 0 : first - 0x80;
    const start = at + 2 + lengthBytes;
    at = start + (first < 0x80 ? first : bytes.readUIntBE(at + 2, lengthBytes));
    if (at > bytes.length) throw new RangeError("An element runs past its parent");
    elements.push({ tag, body: bytes.subarray(start, at) });
  }
  return elements;
}

function inside(element: Element | undefined): Element[] {
  if (!element) throw new RangeError("An element is missing");
  return split(element.body);
}

/** A sequence that starts with an identifier and ends with its value. */
function labelled(element: Element): { id: string; value: Element } {
  const [id, ...rest] = inside(element);
  const value = rest.at(-1);
  if (!id || !value) throw new RangeError("An identifier has no value");
  return { id: id.body.toString("hex"), value };
}

function decode(der: Buffer): Requested {
  const [_version, subject, _key, attributes] = inside(inside(split(der)[0])[0]);
  const found: Requested = { commonNames: [], organizations: [], dnsNames: [], addresses: [], extras: [] };

  for (const { id, value } of inside(subject).flatMap(inside).map(labelled)) {
    if (id === COMMON_NAME) found.commonNames.push(value.body.toString());
    else if (id === ORGANIZATION) found.organizations.push(value.body.toString());
    else found.extras.push("another part of the subject");
  }

  const extensions = inside(attributes)
    .map(labelled)
    .flatMap(({ id, value }) => {
      if (id === EXTENSION_REQUEST) return inside(value).flatMap(inside).map(labelled);
      found.extras.push("another attribute");
      return [];
    });
  for (const { id, value } of extensions) {
    if (id !== ALTERNATIVE_NAMES) {
      found.extras.push("another extension");
      continue;
    }
    for (const { tag, body } of inside(value).flatMap(inside)) {
      if (tag === DNS_NAME) found.dnsNames.push(body.toString());
      else if (tag === IP_ADDRESS) found.addresses.push(ipaddr.fromByteArray([...body]).toString());
      else found.extras.push("another kind of name");
    }
  }
  return found;
}

/** Null unless the text is one well-formed request, and nothing else. */
export function readCertificateRequest(pem: string): Requested | null {
  const base64 = /^-----BEGIN CERTIFICATE REQUEST-----([\w+/=\s]+)-----END CERTIFICATE REQUEST-----\s*$/.exec(
    pem,
  );
  try {
    return base64?.[1] ? decode(Buffer.from(base64[1], "base64")) : null;
  } catch {
    return null;
  }
}
