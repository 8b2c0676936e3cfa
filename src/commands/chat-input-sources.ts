import { appendFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { loadConfig } from '../config/config.ts';
import { addMcpServers } from '../config/given-mcp-servers.ts';
import { locate, type Locations } from '../config/locations.ts';
import { attachmentOf, imagesIn, readAttachments, mentionsIn, type AttachmentContext } from '../context/attachments.ts';
import { loadCustomCommands, underEachName, type CustomCommand } from '../context/custom-commands.ts';
import { filesUnder } from '../context/list-files.ts';
import { loadSkills, type Skill, type Skills } from '../context/skills.ts';
import { writeAtomically } from '../core/atomic-write.ts';
import { decodeText, isBinary } from '../core/encoding.ts';
import { orElse } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import type { Content } from '../core/messages.ts';
import { readProjectFile, rootFor } from '../core/project-file.ts';
import { redactor, type Redact } from '../core/secrets.ts';
import type { ChatOptions } from '../session/options.ts';
import { refusingDeniedReads } from '../tools/denied-reads.ts';
import { ChatModels } from './chat-models.ts';

const MAX_ENTRIES = 1000;
const MAX_ENTRY_CHARS = 10_000;
const MAX_SHOWN_FILE_BYTES = 256 * 1024;

const entrySchema = z.object({ project: z.string(), text: z.string() });

/** What the chat's input box needs: files and skills to complete, input history, and attachments. */
export class ChatInputSources {
  readonly models: ChatModels;
  readonly redact: Redact;
  readonly #context: AttachmentContext;
  #skills: Promise<Skills> | undefined;
  #customCommands: Promise<CustomCommand[]> | undefined;
  readonly #locations: Locations;
  readonly #historyFile: string;

  constructor({ cwd = process.cwd(), env = process.env, mcpServers }: ChatOptions) {
    const locations = locate(cwd, env);
    const config = loadConfig(locations, env, {});
    addMcpServers(config, mcpServers);
    const { toolEnv, secrets } = config;
    this.#context = { ...locations, env: toolEnv, checkReadable: refusingDeniedReads(config, locations) };
    this.redact = redactor(secrets);
    this.#locations = locations;
    this.#historyFile = join(locations.home, 'history.jsonl');
    this.models = new ChatModels(config, locations);
  }

  /** The skills that the user can invoke. Warnings about broken skills are left to the session. */
  async skills(): Promise<Skill[]> {
    this.#skills ??= loadSkills(this.#locations, () => undefined);
    return (await this.#skills).all.filter(({ isForUser }) => isForUser);
  }

  async customCommands(): Promise<CustomCommand[]> {
    return underEachName(await (this.#customCommands ??= loadCustomCommands(this.#locations, () => undefined)));
  }

  files(): Promise<string[]> {
    return filesUnder(this.#context.cwd, this.#context.env);
  }

  /** The files, folders and URLs that a message names with `@`. */
  mentionsIn(words: string): string[] {
    return mentionsIn(words, this.#context);
  }

  /** The images whose paths were pasted or dragged into a message. */
  imagesIn(words: string): string[] {
    return imagesIn(words, this.#context);
  }

  attach(names: string[], signal?: AbortSignal): Promise<Content> {
    return readAttachments(names, this.#context, signal);
  }

  attachBytes(name: string, bytes: Buffer): Promise<Content> {
    return attachmentOf(name, bytes);
  }

  /** A file's text with keys redacted. Null if there is no such file, and undefined if it is large, binary or unreadable. */
  textOfFile(path: string): string | null | undefined {
    return orElse(undefined, () => {
      const root = rootFor(path, this.#locations.project);
      const bytes = readProjectFile(path, { root, maxBytes: MAX_SHOWN_FILE_BYTES });
      if (!bytes) return null;
      return isBinary(bytes) ? undefined : this.redact(decodeText(bytes));
    });
  }

  /** What has been typed in this project, the oldest first. */
  history(): string[] {
    const lines = orElse('', () => readFileSync(this.#historyFile, 'utf8')).split('\n');
    if (lines.length > 2 * MAX_ENTRIES)
      orElse(undefined, () => writeAtomically(this.#historyFile, Buffer.from(lines.slice(-MAX_ENTRIES).join('\n'))));
    const entries = lines.flatMap((line) => parseJson(line, entrySchema) ?? []);
    return entries.filter(({ project }) => project === this.#locations.project).map(({ text }) => text);
  }

  /** Adds a typed message to the project's input history. A failure is ignored, since history is only a convenience. */
  remember(words: string): void {
    if (words.length > MAX_ENTRY_CHARS) return;
    orElse(undefined, () => {
      mkdirSync(this.#locations.home, { recursive: true, mode: 0o700 });
      const entry = JSON.stringify({ project: this.#locations.project, text: this.redact(words) });
      appendFileSync(this.#historyFile, `${entry}\n`, { mode: 0o600 });
    });
  }
}
