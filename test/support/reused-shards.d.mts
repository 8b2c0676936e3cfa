export function reuseShardThreads(): Promise<void>;
