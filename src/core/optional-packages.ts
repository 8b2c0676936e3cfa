import { createRequire } from 'node:module';
import packageJson from '../../package.json' with { type: 'json' };
import { isNotBug, MycoError, orElse } from './errors.ts';

/** Throws `message`, with the command that installs them, unless these optional peer dependencies are all installed. */
export function requireInstalled(names: string[], message: string): void {
  const require = createRequire(import.meta.url);
  if (names.every((name) => orElse('', () => require.resolve(name), isNotBug))) return;
  const wanted = Object.entries(packageJson.peerDependencies).filter(([name]) => names.includes(name));
  const command = `npm install --global --ignore-scripts ${wanted.map(([name, version]) => `${name}@${version}`).join(' ')}`;
  throw new MycoError('ConfigInvalid', message, {
    hint: `Add ${names.length > 1 ? 'them' : 'it'} with \`${command}\`, leaving out --global if myco is installed in a project.`,
  });
}
