import type { Module } from "../module.ts";

export const nodesModule: Module = {};
