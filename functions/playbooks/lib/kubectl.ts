import { shellWord } from "../../../shared/domain/text.ts";

export const kubectl = (...words: string[]): string => ["kubectl", ...words].map(shellWord).join(" ");
