export function reuseHosts(): void;
