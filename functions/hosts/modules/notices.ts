import type { Module } from "../module.ts";

export const noticesModule: Module = {};
