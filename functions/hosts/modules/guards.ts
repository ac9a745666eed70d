import type { Module } from "../module.ts";

export const guardsModule: Module = {};
