import { join } from "node:path";
import { CreateQueueCommand, SQSClient } from "@aws-sdk/client-sqs";
import { accepts, freePort, startProgram } from "./program.ts";

const REGION = "us-east-1";
const ACCOUNT = "123456789012";

/** conda-forge's moto on loopback: a stand-in for SQS and Secrets Manager. */
export async function startMoto() {
  const port = await freePort();
  const program = join(process.env.KUBEMEND_LAB_PREFIX ?? "/opt/kubemend-lab", "bin", "moto_server");
  const server = await startProgram([program, "-H", "127.0.0.1", "-p", String(port)], () => accepts(port));
  const endpoint = `http://127.0.0.1:${port}`;
  const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const sqs = new SQSClient({ endpoint, region: REGION, credentials, defaultsMode: "standard" });
  let queues = 0;

  return {
    endpoint,
    sqs,
    /** For any process that talks to it. With these, no AWS client looks elsewhere for credentials. */
    env: {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_PROFILE: "",
      AWS_REGION: REGION,
      AWS_ENDPOINT_URL: endpoint,
      AWS_EC2_METADATA_DISABLED: "true",
    },
    /** The URL of an empty standard queue that has a dead-letter queue. */
    async newQueue({ maxReceiveCount = 5 } = {}) {
      const name = `test${queues++}`;
      await sqs.send(new CreateQueueCommand({ QueueName: `${name}-dead` }));
      const deadLetterTargetArn = `arn:aws:sqs:${REGION}:${ACCOUNT}:${name}-dead`;
      const Attributes = { RedrivePolicy: JSON.stringify({ deadLetterTargetArn, maxReceiveCount }) };
      await sqs.send(new CreateQueueCommand({ QueueName: name, Attributes }));
      return `${endpoint}/${ACCOUNT}/${name}`;
    },
    async stop() {
      sqs.destroy();
      await server.stop();
    },
  };
}
