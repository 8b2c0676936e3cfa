import { realpathSync } from 'node:fs';
import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { EDIT } from '../context/roles.ts';
import { orElse } from '../core/errors.ts';
import { UnreadableFile, type CheckReadable } from '../core/project-file.ts';
import { restricts } from './rule-match.ts';

/** Returns a check that refuses to attach a file to a message if a deny rule keeps agents from reading that file. */
export function refusingDeniedReads({ rules }: Config, { cwd, project, userHome }: Locations): CheckReadable {
  const denying = rules.filter(({ effect, path }) => effect === 'deny' && path !== undefined);
  const places = { folder: cwd, checkouts: [project], home: userHome };
  return (path) => {
    const view = {
      tool: EDIT,
      input: { command: 'view', path },
      paths: [path, orElse(path, () => realpathSync(path))],
    };
    const rule = denying.find((each) => restricts(each, view, undefined, places));
    if (rule) throw new UnreadableFile(`it matches ${rule.origin}`);
  };
}
