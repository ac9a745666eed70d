import type { Module } from "../module.ts";

export const machinesModule: Module = {};
