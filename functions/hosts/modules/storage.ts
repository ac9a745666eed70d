import type { Module } from "../module.ts";

export const storageModule: Module = {};
