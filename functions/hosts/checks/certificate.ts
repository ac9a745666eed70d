import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import type { Config } from "../../../shared/config/schema.ts";
import { type Check, check } from "../../../shared/domain/check.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";

async function readPair({ certFile, keyFile }: NonNullable<Config["tls"]>): Promise<X509Certificate> {
  try {
    const [cert, key] = await Promise.all([readFile(certFile), readFile(keyFile)]);
    createSecureContext({ cert, key });
    return new X509Certificate(cert);
  } catch (error) {
    const remedy =
      "tls.certFile and tls.keyFile must be a PEM certificate and its key, which this user can read.";
    throw new Failure("refused", messageOf(error), remedy);
  }
}

/** The listener serves an expired certificate without complaint, and it is the senders that then fail. */
export async function* checkCertificate({ tls }: Config): AsyncIterable<Check> {
  if (!tls) return;
  yield check("TLS certificate", async () => {
    const { validTo, subjectAltName = "no name" } = await readPair(tls);
    if (Date.parse(validTo) < Date.now()) {
      throw new Failure("refused", `it expired on ${validTo}`, `Renew ${tls.certFile}.`);
    }
    return `it is for ${subjectAltName}, until ${validTo}`;
  });
}
