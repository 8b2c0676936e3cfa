#!/usr/bin/env node
import { prepareForHangUp } from './hang-up.ts';
import { loadProgram } from './load-program.ts';

/** The commands whose start is felt most. Each has compiled code of its own, as `-p` has, and the others share theirs. */
const QUICK_COMMANDS = ['orchestrate', 'tree', 'steer'];

// Before the rest is loaded, since `nohup myco … & exit` hangs up at once.
prepareForHangUp();

const [, , ...words] = process.argv;
const use = QUICK_COMMANDS.find((name) => name === words[0]) ?? (words.includes('-p') ? 'print' : 'cli');
await loadProgram<{ cli: () => typeof import('./main.ts') }>(use).cli().main();
