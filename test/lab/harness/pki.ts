import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DAY } from "../../../shared/domain/time.ts";
import { run } from "./process.ts";

export interface CertificateRequest {
  subject: string;
  /** Such as `IP:198.18.0.1` or `DNS:kubernetes`. */
  names?: string[];
  /** -1 gives one that has expired. */
  days?: number;
}

export type Authority = Awaited<ReturnType<typeof createAuthority>>;

// Elliptic keys take milliseconds to make, so every lab has new ones.
const newKey = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(" ");

export async function createAuthority(dir: string) {
  const certFile = join(dir, "ca.crt");
  const keyFile = join(dir, "ca.key");
  await run([
    ...newKey,
    "-x509",
    "-days",
    "3650",
    "-subj",
    "/CN=kubernetes",
    "-keyout",
    keyFile,
    "-out",
    certFile,
  ]);

  async function issue({ subject, names = [], days = 365 }: CertificateRequest) {
    const folder = mkdtempSync(join(dir, "cert-"));
    const [cert, key, extensions] = ["tls.crt", "tls.key", "extensions"].map((file) => join(folder, file));
    const altNames = names.length > 0 ? `subjectAltName=${names.join(",")}` : "";
    writeFileSync(extensions, `extendedKeyUsage=serverAuth,clientAuth\n${altNames}`);
    const input = await run([...newKey, "-subj", subject, "-keyout", key]);
    const signer = ["-CA", certFile, "-CAkey", keyFile];
    await run(
      ["openssl", "x509", "-req", ...signer, "-days", `${days}`, "-extfile", extensions, "-out", cert],
      {
        input,
      },
    );
    return { certFile: cert, keyFile: key, pem: readFileSync(cert, "utf8") + readFileSync(key, "utf8") };
  }

  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), issue };
}

export const PKI = "/etc/kubernetes/pki";

/** Signs a certificate on a kubeadm server again, as if a year ago, to end after that many days. */
export function redate(node, file, days) {
  const date = (ms) => `${new Date(Date.now() + ms).toISOString().replace(/\D/g, "").slice(0, 14)}Z`;
  return node.sh(`
    cd $(mktemp -d); : >index; echo 01 >serial
    printf '%s\\n' '[ca]' default_ca=own '[own]' database=index serial=serial new_certs_dir=. default_md=sha256 policy=any copy_extensions=copy '[any]' commonName=optional organizationName=optional >config
    openssl x509 -in ${file} -x509toreq -copy_extensions copy -ext subjectAltName,extendedKeyUsage,keyUsage -signkey ${file.replace(/crt$/, "key")} -out request
    openssl ca -batch -notext -config config -cert ${PKI}/ca.crt -keyfile ${PKI}/ca.key -in request -startdate ${date((days - 365) * DAY)} -enddate ${date(days * DAY)} -out dated
    cat dated >${file}`);
}
