#!/usr/bin/env node
import { prepareForHangUp } from './hang-up.ts';
import { loadModule } from './load-program.ts';

// This runs before the rest of the program loads, since `nohup myco … & exit` sends SIGHUP at once.
prepareForHangUp();

await (loadModule('./cli.js') as typeof import('./main.ts')).main();
