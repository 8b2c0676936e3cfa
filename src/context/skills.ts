import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import type { Locations } from '../config/locations.ts';
import { startOf } from '../core/cuts.ts';
import { decodeText } from '../core/encoding.ts';
import { toolFailure, type Warn } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { didYouMean, entriesBelow } from '../core/nearest-path.ts';
import { ANYWHERE, UnreadableFile, readProjectFile, listProjectFolder } from '../core/project-file.ts';
import { loadDefinitions, type DefinitionFile, type DefinitionSearch } from './definition-files.ts';
import { LARGEST_DEFINITION_BYTES, parseFrontMatter, readDefinition } from './front-matter.ts';

const FILE = 'SKILL.md';
/** How many levels are searched, since skills may be grouped in folders. */
const FOLDER_DEPTH = 3;
/** Codex keeps its own skills, which are about Codex, among the user's. */
const BUILT_INTO_CODEX = '/skills/.system/';
const LONGEST_NAME = 64;
const LONGEST_DESCRIPTION = 1024;
const LONGEST_CATALOGUE = 16_000;
const INVOCATION = /^\/([^\s/]+)(?:\s+(.*))?$/s;

const frontMatterSchema = z.object({
  name: z.string().max(LONGEST_NAME).optional(),
  description: z.string().optional(),
  'disable-model-invocation': z.stringbool().default(false),
  'user-invocable': z.stringbool().default(true),
});

export interface Skill {
  name: string;
  description: string;
  folder: string;
  /** The folder that links among the skill's files must not lead out of. */
  root: string;
  isForModel: boolean;
  isForUser: boolean;
}

/** Loads the skills. If two have the same name, the later wins. A skill that cannot be read is a warning. */
export async function loadSkills(locations: Locations, warn: Warn): Promise<Skills> {
  const { home, project, userHome, claudeHome, codexHome } = locations;
  const homes = [codexHome, join(userHome, '.claude'), claudeHome, join(userHome, '.agents'), home];
  const search: DefinitionSearch = {
    kind: 'skill',
    userFolders: homes.map((folder) => join(folder, 'skills')),
    projectFolders: ['.codex', '.claude', '.agents', '.myco'].map((name) => join(project, name, 'skills')),
    project,
    depth: FOLDER_DEPTH,
    fileAt: (path) => (!path.includes(BUILT_INTO_CODEX) && existsSync(join(path, FILE)) ? join(path, FILE) : undefined),
  };
  const skills = await loadDefinitions(search, readSkill, warn);
  return new Skills([...new Map(skills.map((skill) => [skill.name, skill])).values()]);
}

async function readSkill(file: DefinitionFile, warn: Warn): Promise<Skill> {
  const folder = dirname(file.path);
  const { header, body } = readDefinition(file);
  const restrictions = ['disable-model-invocation', 'user-invocable'];
  const fields = await parseFrontMatter(header, frontMatterSchema, restrictions, warn);
  const [firstLine = ''] = body.trim().split('\n');
  const description = fields.description ?? firstLine.replace(/^#+\s*/, '');
  if (!description) throw new UnreadableFile('it is empty');
  return {
    name: (fields.name ?? basename(folder)).trim().replace(/[\s/]+/g, '-'),
    description: description.replace(/\s+/g, ' ').trim(),
    // Use the real path of a user's skill, since the sandbox hides the folder around the user's skills, and so any link in it.
    folder: file.root === ANYWHERE ? realpathSync(folder) : folder,
    root: file.root,
    isForModel: !fields['disable-model-invocation'],
    isForUser: fields['user-invocable'],
  };
}

/** The skills of a session. Only their names and descriptions are kept, and the rest is read when it is asked for. */
export class Skills {
  constructor(readonly all: Skill[]) {}

  /** One line for each skill, for the system prompt. Descriptions are cut shorter as the number of skills grows. */
  catalogue(): string[] {
    const listed = this.all.filter(({ isForModel }) => isForModel);
    const longest = Math.min(LONGEST_DESCRIPTION, Math.floor(LONGEST_CATALOGUE / listed.length));
    return listed.map(({ name, description }) => `- ${name}: ${startOf(description, longest).toWellFormed()}`);
  }

  /** Reads a skill's body, or the given file in the skill's folder. */
  async read(name: string, file: string | undefined): Promise<string> {
    const skill = this.all.find((each) => each.name === name && (each.isForModel || file !== undefined));
    if (!skill) throw toolFailure(`There is no skill "${name}". Your system prompt lists them.`);
    if (file === undefined) return renderSkill(skill, '');
    const limits = { root: skill.folder, maxBytes: LARGEST_DEFINITION_BYTES };
    const bytes = readOrFail(skill, file, () => {
      // Throws if the skill's folder has become a link out of `skill.root` since the session started.
      listProjectFolder(skill.folder, skill.root);
      return readProjectFile(resolve(skill.folder, file), limits);
    });
    if (bytes) return decodeText(bytes);
    const nearest = didYouMean(resolve(skill.folder, file), entriesBelow(skill.folder, Infinity), skill.folder);
    throw toolFailure(`The skill "${name}" has no file ${file}.${nearest}`);
  }

  /** The skill to attach to a message of the form `/NAME ARGUMENTS`, if there is one. */
  async invokedBy(message: string): Promise<Content> {
    const [, name, words = ''] = INVOCATION.exec(message.trim()) ?? [];
    const skill = this.all.find((each) => each.name === name && each.isForUser);
    return skill ? [{ type: 'text', attachment: `the skill ${name}`, text: renderSkill(skill, words) }] : [];
  }
}

function readOrFail<T>({ name }: Skill, file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UnreadableFile)) throw error;
    throw toolFailure(`The skill "${name}" has no file ${file} that can be read: ${error.message}.`);
  }
}

function renderSkill(skill: Skill, words: string): string {
  const { name, folder, root } = skill;
  const { body } = readOrFail(skill, FILE, () => readDefinition({ path: join(folder, FILE), root }));
  const each = [...words.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
  const filled = body
    .trim()
    .replace(/\$(?:ARGUMENTS(?:\[(\d+)\])?|(\d)\b|\{CLAUDE_SKILL_DIR\})/g, (whole, index?: string, short?: string) => {
      if (whole.endsWith('}')) return folder;
      return (index ?? short) === undefined ? words : (each[Number(index ?? short)] ?? whole);
    });
  return `<skill name=${JSON.stringify(name)} folder=${JSON.stringify(folder)}>\n${filled}\n</skill>`;
}
