/* Turns an editor's prompt into a message for the root. */
import { fileURLToPath } from 'node:url';
import type { ContentBlock } from '@agentclientprotocol/sdk';
import { fallBackTo, orElse, type ChatInputSources, type Content } from '../../src/internal.ts';
import { usageError } from '../output.ts';

interface UserMessage {
  text: string;
  attachments: Content;
}

/** A resource is named where it stood in the text, and its content follows the text, as with `@path` in the chat. */
export async function messageOfPrompt(
  blocks: ContentBlock[],
  sources: ChatInputSources,
  signal: AbortSignal,
): Promise<UserMessage> {
  const parts = await Promise.all(blocks.map((block) => read(block, sources, signal)));
  const text = parts
    .map((part) => part.text)
    .reduce(joinWords, '')
    .trim();
  if (!text) throw usageError('The message is empty.', 'Say what to do.');
  return { text, attachments: parts.flatMap(({ attachments }) => attachments) };
}

async function read(block: ContentBlock, sources: ChatInputSources, signal: AbortSignal): Promise<UserMessage> {
  switch (block.type) {
    case 'text':
      return { text: block.text, attachments: [] };
    case 'image':
      return { text: '[image]', attachments: await sources.attachBytes('image', Buffer.from(block.data, 'base64')) };
    case 'resource': {
      const { resource } = block;
      const name = fileNamedBy(resource.uri) ?? resource.uri;
      const bytes = 'text' in resource ? Buffer.from(resource.text) : Buffer.from(resource.blob, 'base64');
      return { text: name, attachments: await sources.attachBytes(name, bytes) };
    }
    case 'resource_link': {
      // Any other link, and a file that is too large to attach, is left for the agent to open.
      const file = fileNamedBy(block.uri);
      const attached = file ? await sources.attach([file.split('#L')[0] ?? file], signal).catch(fallBackTo([])) : [];
      return { text: file ?? block.uri, attachments: attached };
    }
    default:
      throw usageError(`A prompt cannot hold ${block.type}.`, 'Send text, images and files.');
  }
}

/** The path of a `file:` URL, with any fragment, in which an editor names the selected lines. */
function fileNamedBy(uri: string): string | undefined {
  const url = URL.canParse(uri) ? new URL(uri) : undefined;
  return url?.protocol === 'file:' && !url.host ? orElse(undefined, () => fileURLToPath(url) + url.hash) : undefined;
}

function joinWords(before: string, after: string): string {
  return /\S/.test(before.slice(-1)) && /^[^\s.,;:?!)]/.test(after) ? `${before} ${after}` : before + after;
}
