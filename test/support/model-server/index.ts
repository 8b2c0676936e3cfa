export { startModelServer } from './server.ts';
export type { Fault, ModelServer, ModelServerOptions, Protocol, Quirk, Reply, SeenRequest } from './types.ts';
