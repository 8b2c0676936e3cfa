import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod';
import type { Locations } from '../config/locations.ts';
import { messageOf } from '../core/errors.ts';
import { EFFORTS } from '../core/messages.ts';
import { isUnder } from '../core/paths.ts';
import { readWithFrontMatter, whyUnreadable } from './front-matter.ts';
import { BASH, BASICS, EDIT, EYES, HANDS, MCP, JOB, Roles, TEAM, type Role } from './roles.ts';

/** The names of tools in Claude Code's agent files, as myco's. */
const GRANTS: Record<string, { full?: string[]; reading?: string[] }> = {
  Bash: { full: [BASH] },
  'Bash()': { reading: [BASH] },
  Write: { full: [EDIT] },
  Edit: { full: [EDIT] },
  MultiEdit: { full: [EDIT] },
  Read: { reading: [EDIT] },
  Grep: { full: ['search'], reading: [BASH] },
  Glob: { full: ['search'], reading: [BASH] },
  WebFetch: { full: ['browse'] },
  WebSearch: { full: ['browse'] },
  LS: { reading: [BASH] },
  Task: { full: TEAM },
  Agent: { full: TEAM },
  SendMessage: { full: ['send'] },
};
const EVERYTHING = [...HANDS, ...EYES, ...TEAM];

const toolList = z.union([
  z.array(z.string()),
  z.string().transform((list) => list.split(/[\s,[\]]+(?![^(]*\))/).filter(Boolean)),
]);

/** Other programs keep keys of their own here, so unknown ones are passed over. */
const frontMatterSchema = z.object({
  name: z.string().optional(),
  description: z.string().default(''),
  model: z.string().optional(),
  effort: z.enum(EFFORTS).optional(),
  tools: toolList.optional(),
  disallowedTools: toolList.default([]),
  prompt: z.string().default(''),
});

/** A file that cannot be read is a warning, so that one broken role does not stop every session. */
export async function loadRoles(
  { home, project, userHome }: Locations,
  warn: (message: string) => void,
): Promise<Roles> {
  const folders = [join(userHome, '.claude'), home, join(project, '.claude'), join(project, '.myco')];
  const roles: Role[] = [];
  for (const file of [...new Set(folders)].flatMap((folder) => markdownIn(join(folder, 'agents'), warn))) {
    try {
      const role = await readRole(file, warn);
      if (role.model?.startsWith('script/') && !isUnder(file, home))
        throw new Error(`a scripted model runs commands, so only a role in ${home} may name one.`);
      roles.push(role);
    } catch (error) {
      warn(`${file} is not used as a role: ${whyUnreadable(error)}`);
    }
  }
  return new Roles(roles);
}

function markdownIn(folder: string, warn: (message: string) => void): string[] {
  try {
    const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
    return names
      .filter((name) => /\.md$/i.test(name) && !/^(readme\.md$|\.)/i.test(basename(name)))
      .sort()
      .map((name) => join(folder, name));
  } catch (error) {
    warn(`No roles are read from ${folder}: ${messageOf(error)}`);
    return [];
  }
}

async function readRole(file: string, warn: (message: string) => void): Promise<Role> {
  const { fields, body } = await readWithFrontMatter(file, frontMatterSchema);
  const { name, description, model, effort, tools, disallowedTools, prompt } = fields;
  for (const tool of tools ?? []) {
    if (tool.startsWith('Bash('))
      warn(`${file}: myco cannot limit a shell to ${tool}, so that grants a shell for reading only.`);
    // Claude Code has many tools that myco lacks. Their names start with a capital, or with mcp.
    else if (/^(?!mcp_)[a-z]/.test(tool) && ![...EVERYTHING, ...BASICS].includes(tool)) {
      warn(`${file}: there is no tool "${tool}". The tools are ${EVERYTHING.join(', ')}.`);
    }
  }
  return {
    name: name ?? basename(file).replace(/\.md$/i, ''),
    description,
    prompt: `${prompt}\n\n${body}`.trim(),
    ...access(tools?.includes('*') ? undefined : tools, disallowedTools),
    mcp: {
      allowed: tools?.includes('*') ? undefined : tools?.filter((tool) => tool.startsWith(MCP)),
      denied: disallowedTools,
    },
    model: model === 'inherit' ? undefined : model,
    effort,
  };
}

/** A tool that myco does not have grants nothing. */
function access(allowed: string[] | undefined, disallowed: string[]): Pick<Role, 'tools' | 'readOnly'> {
  const grantOf = (name: string): (typeof GRANTS)[string] =>
    GRANTS[name.replace(/^(Task|Agent)\(.*/, '$1').replace(/\(.*/, '()')] ?? { full: [name] };
  // `job` goes wherever `bash` does.
  const withJob = (tools: string[]): string[] => [
    ...tools.filter((tool) => tool !== JOB),
    ...(tools.includes(BASH) ? [JOB] : []),
  ];
  const withheld = withJob(disallowed.flatMap((name) => grantOf(name).full ?? []));
  const granted = withJob(allowed?.flatMap((name) => grantOf(name).full ?? []) ?? EVERYTHING);
  const full = EVERYTHING.filter((tool) => granted.includes(tool) && !withheld.includes(tool));
  const reading = withJob(allowed?.flatMap((name) => grantOf(name).reading ?? []) ?? HANDS);
  const readOnly = HANDS.filter((tool) => reading.includes(tool) && !full.includes(tool));
  return { tools: [...full, ...readOnly, ...BASICS], readOnly };
}
