import * as z from 'zod';
import { fallBackTo, isBug, isNotBug, messageOf, MycoError, type Warn } from '../core/errors.ts';
import { clipped, textOf, type Content } from '../core/messages.ts';
import type { McpConnection } from './connection.ts';
import { contentOfBlock, withUsableImages } from './content.ts';
import { qualifiedName } from './names.ts';
import { argumentValues, typedArguments } from './prompt-arguments.ts';

const MOST_PROMPTS = 200;
const LONGEST_DESCRIPTION = 300;
const LONGEST_PROMPT = 100_000;
const MOST_COMPLETIONS = 30;
const PROMPT_MS = 30_000;
const COMPLETION_MS = 3000;
const INVOCATION = /^\/(mcp__[\w-]+)(?=\s|$)/;

const argumentSchema = z.object({ name: z.string().min(1), required: z.boolean().catch(false) });
const listedSchema = z.object({
  name: z.string().min(1),
  description: z.string().catch(''),
  arguments: z.array(argumentSchema).nullish(),
});
const messagesSchema = z.array(z.object({ role: z.string().catch('user'), content: z.unknown() })).min(1);
const completionSchema = z.object({ completion: z.object({ values: z.array(z.string()) }) });

interface Prompt {
  connection: McpConnection;
  /** The name that the server knows. */
  name: string;
  description: string;
  names: string[];
  required: string[];
}

/** The prompts of a session's MCP servers, which the user sends as `/mcp__SERVER__PROMPT ARGUMENTS`. */
export class McpPrompts {
  readonly #prompts = new Map<string, Prompt>();

  add(connection: McpConnection, list: unknown[], warn: Warn): void {
    const usable = list.flatMap((entry) => listedSchema.safeParse(entry).data ?? []).slice(0, MOST_PROMPTS);
    if (usable.length < list.length)
      warn(`Only ${usable.length} of the ${list.length} prompts of the MCP server "${connection.name}" can be used.`);
    for (const { name, description, arguments: listed } of usable) {
      this.#prompts.set(qualifiedName(connection.name, name, this.#prompts), {
        connection,
        name,
        description: clipped(description, LONGEST_DESCRIPTION),
        names: listed?.map((argument) => argument.name) ?? [],
        required: listed?.filter(({ required }) => required).map((argument) => argument.name) ?? [],
      });
    }
  }

  commands(): { name: string; argument: string; description: string }[] {
    return [...this.#prompts].map(([name, prompt]) => ({
      name,
      argument: usageOf(prompt),
      description: prompt.description,
    }));
  }

  /** The prompt to attach to a message that starts with its command, if there is one. */
  async invokedBy(message: string, signal?: AbortSignal): Promise<Content> {
    const { command, prompt, typed } = this.#read(message.trim());
    if (!command) return [];
    if (!prompt)
      throw new MycoError('UsageInvalid', `No MCP server has the prompt /${command}.`, {
        hint: 'In a chat, /help lists them.',
      });
    const refusal = (why: string): MycoError =>
      new MycoError('UsageInvalid', why, { hint: `Write \`${`/${command} ${usageOf(prompt)}`.trim()}\`.` });
    const values = argumentValues(typed, prompt.names);
    const missing = prompt.required.filter((name) => !Object.hasOwn(values, name));
    if (missing.length > 0) throw refusal(`/${command} needs ${missing.join(' and ')}.`);

    const request = { method: 'prompts/get', params: { name: prompt.name, arguments: values } };
    const result = await prompt.connection.request(request, signal, PROMPT_MS).catch((error: unknown) => {
      throw isBug(error) ? error : refusal(messageOf(error));
    });
    const messages = messagesSchema.safeParse(result.messages).data;
    if (!messages) throw refusal(`The MCP server "${prompt.connection.name}" gave no message for /${command}.`);
    return withUsableImages(attachmentOf(command, messages));
  }

  /** What may take the place of the last word of `line`, which is a prompt's command as far as it has been typed. */
  async complete(line: string): Promise<string[]> {
    const { prompt, typed } = this.#read(line);
    if (!prompt || !typed) return [];
    // An empty argument stands for the one that the user is about to type.
    const padded = typed.endsWith(' ') ? `${typed}""` : typed;
    const words = typedArguments(padded, prompt.names);
    const word = words.at(-1);
    if (word?.name === undefined || /\s/.test(padded.slice(word.start))) return [];
    const params = {
      ref: { type: 'ref/prompt', name: prompt.name },
      argument: { name: word.name, value: word.value },
      context: { arguments: argumentValues(padded.slice(0, word.start), prompt.names) },
    };
    // Most servers have no completions, and answer with an error.
    const result = await prompt.connection
      .request({ method: 'completion/complete', params }, undefined, COMPLETION_MS)
      .catch(fallBackTo(undefined, isNotBug));
    const values = completionSchema.safeParse(result).data?.completion.values ?? [];
    const key = word.isNamed ? `${word.name}=` : '';
    return values.slice(0, MOST_COMPLETIONS).map((value) => key + (/[\s=]/.test(value) ? `"${value}"` : value));
  }

  #read(line: string): { command?: string; prompt?: Prompt; typed: string } {
    const [start = '', command] = INVOCATION.exec(line) ?? [];
    return { command, prompt: this.#prompts.get(command ?? ''), typed: line.slice(start.length) };
  }
}

function usageOf({ names, required }: Prompt): string {
  return names.map((name) => (required.includes(name) ? name : `[${name}]`)).join(' ');
}

/** A prompt's messages as one part of the user's message. A server may not write the model's own turns, so those are only quoted. */
function attachmentOf(command: string, messages: z.infer<typeof messagesSchema>): Content {
  const isDialogue = messages.some(({ role }) => role !== 'user');
  const turns = messages.map(({ role, content }) => ({ role, parts: [content ?? []].flat().flatMap(contentOfBlock) }));
  const words = turns.map(({ role, parts }) => (isDialogue ? `[${role}]\n` : '') + textOf(parts)).join('\n\n');
  const quoted = `<prompt name="${command}">\n${clipped(words.trim(), LONGEST_PROMPT)}\n</prompt>`;
  const images = turns.flatMap(({ parts }) => parts.filter(({ type }) => type === 'image'));
  return [{ type: 'text', attachment: `the prompt ${command}`, text: quoted }, ...images];
}
