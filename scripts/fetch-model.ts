import { createRequire } from 'node:module';
import { downloadModel } from '../src/search/program/model-download.ts';
import { throttleProgress, progressText } from '../src/search/progress.ts';
import { MODEL_FOLDER } from '../test/support/model-folder.ts';

/* Fetches the embedding model for the tests and the benchmark, unless it is there already. */

// This is run as a bundle, in which undici needs a `require` for Node's own modules.
Object.assign(globalThis, { require: createRequire(import.meta.url) });

await downloadModel(
  MODEL_FOLDER,
  process.env,
  throttleProgress(4, (progress) => console.error(progressText(progress))),
);
console.log(MODEL_FOLDER);
