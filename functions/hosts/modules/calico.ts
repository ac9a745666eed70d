import type { Module } from "../module.ts";

export const calicoModule: Module = {};
