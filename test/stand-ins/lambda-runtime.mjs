// One instance of a function, for the stand-in in lambda.ts. Usage: lambda-runtime.mjs HANDLER_FILE
const { handler } = await import(process.argv[2]);

process.on("message", async ({ event, timeoutMs }) => {
  const deadline = Date.now() + timeoutMs;
  try {
    process.send({ result: await handler(event, { getRemainingTimeInMillis: () => deadline - Date.now() }) });
  } catch (error) {
    process.send({ error: error.message });
  }
});
