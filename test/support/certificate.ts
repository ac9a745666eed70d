import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** Writes a self-signed certificate and its key, in place of any of that name. */
export function issueCertificate(folder, name, altName = "IP:127.0.0.1") {
  const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const request = `req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -addext subjectAltName=${altName}`;
  execFileSync("openssl", [...request.split(" "), "-out", certFile, "-keyout", keyFile], { stdio: "ignore" });
  return { certFile, keyFile };
}
