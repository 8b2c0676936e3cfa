import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import * as z from 'zod';
import type { Locations } from '../config/locations.ts';
import { MycoError, orElse } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { isUnder } from '../core/paths.ts';
import { readWithFrontMatter, whyUnreadable } from './front-matter.ts';

const FILE = 'SKILL.md';
/** Skills may be grouped in folders. */
const DEEPEST = 3;
const LONGEST_NAME = 64;
const LONGEST_DESCRIPTION = 1024;
const LONGEST_CATALOGUE = 16_000;
const INVOCATION = /^\/([^\s/]+)(?:\s+(.*))?$/s;

const flag = (fallback: boolean): z.ZodType<boolean> => z.stringbool().default(fallback);

const frontMatterSchema = z.object({
  name: z.string().max(LONGEST_NAME).optional(),
  description: z.string().optional(),
  'disable-model-invocation': flag(false),
  'user-invocable': flag(true),
});

export interface Skill {
  name: string;
  description: string;
  folder: string;
  isForModel: boolean;
  isForUser: boolean;
}

/** The weakest first. */
function skillFolders({ home, project, userHome }: Locations): string[] {
  const homes = [join(userHome, '.claude'), join(userHome, '.agents'), home];
  const own = ['.claude', '.agents', '.myco'].map((name) => join(project, name));
  return [...new Set([...homes, ...own])].map((folder) => join(folder, 'skills'));
}

/** One that cannot be read is a warning. */
export async function loadSkills(locations: Locations, warn: (message: string) => void): Promise<Skills> {
  const { project } = locations;
  const found = new Map<string, Skill>();
  for (const folder of skillFolders(locations).flatMap((each) => skillsUnder(each, DEEPEST))) {
    const file = join(folder, FILE);
    try {
      if (isUnder(file, project) && basename(realpathSync(file)) !== FILE && !isUnder(realpathSync(file), project))
        throw new Error('it is a link to another kind of file, outside the project.');
      const { fields, body } = await readWithFrontMatter(file, frontMatterSchema);
      const description =
        fields.description ??
        body
          .trim()
          .split('\n')[0]
          ?.replace(/^#+\s*/, '');
      if (!description) throw new Error('it is empty.');
      const name = (fields.name ?? basename(folder)).trim().replace(/[\s/]+/g, '-');
      found.set(name, {
        name,
        description: description.replace(/\s+/g, ' ').trim(),
        folder,
        isForModel: !fields['disable-model-invocation'],
        isForUser: fields['user-invocable'],
      });
    } catch (error) {
      warn(`${file} is not used as a skill: ${whyUnreadable(error)}`);
    }
  }
  return new Skills([...found.values()]);
}

function skillsUnder(folder: string, depth: number): string[] {
  if (existsSync(join(folder, FILE))) return [folder];
  const names = depth > 0 && existsSync(folder) ? orElse([], () => readdirSync(folder)) : [];
  return names.sort().flatMap((name) => skillsUnder(join(folder, name), depth - 1));
}

/** The skills of a session. Only their names and descriptions are kept, and the rest is read when it is asked for. */
export class Skills {
  constructor(readonly all: Skill[]) {}

  /** For the system prompt. The more there are, the less is said of each. */
  catalogue(): string[] {
    const listed = this.all.filter(({ isForModel }) => isForModel);
    const longest = Math.min(LONGEST_DESCRIPTION, Math.floor(LONGEST_CATALOGUE / listed.length));
    return listed.map(({ name, description }) => `- ${name}: ${description.slice(0, longest).toWellFormed()}`);
  }

  /** Its body, or another of its files. */
  async read(name: string, file: string | undefined): Promise<string> {
    const skill = this.all.find((each) => each.name === name && (each.isForModel || file !== undefined));
    if (!skill)
      throw new MycoError('ToolExecutionFailed', `There is no skill "${name}". Your system prompt lists them.`);
    if (file === undefined) return bodyOf(skill, '');
    const path = orElse('', () => realpathSync(resolve(skill.folder, file)));
    const text = isUnder(path, realpathSync(skill.folder))
      ? orElse(undefined, () => readFileSync(path, 'utf8'))
      : undefined;
    if (text === undefined) throw new MycoError('ToolExecutionFailed', `The skill "${name}" has no file ${file}.`);
    return text;
  }

  /** What goes with a message of the form `/NAME ARGUMENTS`. */
  async invokedBy(message: string): Promise<Content> {
    const [, name, words = ''] = INVOCATION.exec(message.trim()) ?? [];
    const skill = this.all.find((each) => each.name === name && each.isForUser);
    return skill ? [{ type: 'text', attachment: `the skill ${name}`, text: await bodyOf(skill, words) }] : [];
  }
}

async function bodyOf({ name, folder }: Skill, words: string): Promise<string> {
  const { body } = await readWithFrontMatter(join(folder, FILE), z.unknown()).catch((error: unknown) => {
    throw new MycoError('ToolExecutionFailed', `The skill "${name}" can no longer be read: ${whyUnreadable(error)}`);
  });
  const each = [...words.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
  const filled = body
    .trim()
    .replace(/\$(?:ARGUMENTS(?:\[(\d+)\])?|(\d)\b|\{CLAUDE_SKILL_DIR\})/g, (whole, index?: string, short?: string) => {
      if (whole.endsWith('}')) return folder;
      return (index ?? short) === undefined ? words : (each[Number(index ?? short)] ?? whole);
    });
  return `<skill name=${JSON.stringify(name)} folder=${JSON.stringify(folder)}>\n${filled}\n</skill>`;
}
