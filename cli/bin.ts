#!/usr/bin/env node
import { lstatSync } from 'node:fs';
import module from 'node:module';

// From Node 22, compiled code can be kept between runs. It goes in myco's runtime folder, which no confined agent can reach, if that
// is there and is the user's alone. Nothing of myco is imported first, since it would not be kept.
const folder = `/tmp/myco-${process.getuid?.()}`;
const stats = lstatSync(folder, { throwIfNoEntry: false });
if (stats?.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0)
  (module as { enableCompileCache?: (path: string) => unknown }).enableCompileCache?.(`${folder}/compiled`);

// Before the rest is loaded, since `nohup myco … & exit` hangs up at once.
const { prepareForHangUp } = await import('./hang-up.ts');
prepareForHangUp();

const { main } = await import('./main.ts');
await main();
