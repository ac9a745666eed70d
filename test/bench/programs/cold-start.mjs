// Loads the intake Lambda, and with an event also answers it. Usage: cold-start.mjs [EVENT_JSON]
import { handler } from "../../../dist/lambda/http.js";

const [event] = process.argv.slice(2);
process.exit(!event || (await handler(JSON.parse(event))).statusCode === 202 ? 0 : 1);
