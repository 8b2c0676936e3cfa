import { CannotReplay, optionsOf, USAGE } from './options.ts';
import { replay } from './replay.ts';
import { holds, tableOf } from './row.ts';

try {
  // npm starts a script in myco's folder, and names the one that the user was in.
  const options = optionsOf(process.argv.slice(2), process.env.INIT_CWD ?? process.cwd());
  const row = await replay(options, process.env, console.error);
  console.log(tableOf(row));
  process.exitCode = holds(row) ? 0 : 1;
} catch (error) {
  if (!(error instanceof CannotReplay)) throw error;
  console.error(`${error.message}\n\n${USAGE}`);
  process.exitCode = 2;
}
