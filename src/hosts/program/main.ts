import { serveHost } from './serve.ts';

await serveHost();
