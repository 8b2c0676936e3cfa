import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where `npm run fetch-model` keeps the embedding model. It is outside `node_modules`, which `npm ci` empties. */
export const MODEL_FOLDER = join(
  process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
  'myco-tests',
  'all-MiniLM-L6-v2',
);
