import { z } from "zod";

// Compiling a parser pays only for a schema that is used often. This must run before any schema is made.
z.config({ jitless: true });
