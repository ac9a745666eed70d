export const vmwareKeys = {};
