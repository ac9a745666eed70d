import type { Module } from "../module.ts";

export const networkModule: Module = {};
