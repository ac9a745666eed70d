import { CertificationRequest } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import { Extensions, id_ce_subjectAltName, SubjectAlternativeName } from "@peculiar/asn1-x509";
import ipaddr from "ipaddr.js";
import type { Requested } from "../domain/facts/certificate-requests.ts";

// Node reads certificates, but not requests for them (RFC 2986). The API server has checked the signature.

const COMMON_NAME = "2.5.4.3";
const ORGANIZATION = "2.5.4.10";
const EXTENSION_REQUEST = "1.2.840.113549.1.9.14";
const PEM = /^-----BEGIN CERTIFICATE REQUEST-----([\w+/=\s]+)-----END CERTIFICATE REQUEST-----\s*$/;

/** The parser skips what its schema has no place for, which the signer might read. Encoding it again shows that. */
function parseAll<T>(der: ArrayBuffer, type: new () => T): T {
  const parsed = AsnConvert.parse(der, type);
  if (Buffer.from(AsnConvert.serialize(parsed)).equals(Buffer.from(der))) return parsed;
  throw new RangeError("Some bytes were not understood");
}

function decode(der: ArrayBuffer): Requested {
  const { subject, attributes } = parseAll(der, CertificationRequest).certificationRequestInfo;
  const found: Requested = { commonNames: [], organizations: [], dnsNames: [], addresses: [], extras: [] };

  for (const { type, value } of [...subject].flatMap((parts) => [...parts])) {
    if (type === COMMON_NAME) found.commonNames.push(value.toString());
    else if (type === ORGANIZATION) found.organizations.push(value.toString());
    else found.extras.push("another part of the subject");
  }

  const extensions = [...attributes].flatMap(({ type, values }) => {
    if (type === EXTENSION_REQUEST) return values.flatMap((value) => [...parseAll(value, Extensions)]);
    found.extras.push("another attribute");
    return [];
  });
  for (const { extnID, extnValue } of extensions) {
    if (extnID !== id_ce_subjectAltName) {
      found.extras.push("another extension");
      continue;
    }
    for (const { dNSName, iPAddress } of parseAll(extnValue.buffer, SubjectAlternativeName)) {
      if (dNSName !== undefined) found.dnsNames.push(dNSName);
      else if (iPAddress !== undefined) found.addresses.push(ipaddr.parse(iPAddress).toString());
      else found.extras.push("another kind of name");
    }
  }
  return found;
}

/** Null unless the text is one well-formed request, and nothing else. */
export function readCertificateRequest(pem: string): Requested | null {
  const base64 = PEM.exec(pem)?.[1];
  try {
    return base64 ? decode(Uint8Array.from(Buffer.from(base64, "base64")).buffer) : null;
  } catch {
    return null;
  }
}
