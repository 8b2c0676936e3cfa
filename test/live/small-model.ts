/** The model for the live tests: its weights, fetched on first use, and the template that makes it call tools. */
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { convertToGguf } from './gguf.ts';

const PUBLISHER = 'HuggingFaceTB';
/** The 135M model makes calls too, but often copies only half of a command. */
const MODEL = 'SmolLM2-360M-Instruct';

/** Where the live tests keep their downloads, shared by every clone and worktree. */
export function cacheFolder(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'myco-live');
}

/** The path of a GGUF file: `MYCO_LIVE_GGUF` if set, else a cached conversion of the model. */
export async function smallModel(): Promise<string> {
  if (process.env.MYCO_LIVE_GGUF) return process.env.MYCO_LIVE_GGUF;
  const path = join(cacheFolder(), `${MODEL}.gguf`);
  if (existsSync(path)) return path;

  const [config, tokenizer, safetensors] = await Promise.all([
    download('config.json'),
    download('tokenizer.json'),
    download('model.safetensors'),
  ]);
  await mkdir(cacheFolder(), { recursive: true });
  await writeAtomically(path, convertToGguf({ config, tokenizer, safetensors }));
  return path;
}

async function download(file: string): Promise<Buffer> {
  const url = `https://huggingface.co/${PUBLISHER}/${MODEL}/resolve/main/${file}`;
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (cause) {
    throw new Error(`Cannot download ${url}. Set MYCO_LIVE_GGUF to use a GGUF file that you already have.`, { cause });
  }
}

/** An interrupted or concurrent run must never find half a model under the final name. */
async function writeAtomically(path: string, chunks: Buffer[]): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    await writeFile(partial, chunks);
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}

/**
 * A Jinja template to use in place of the model's own, if it needs one.
 *
 * SmolLM2's own template drops tools. This one shows it worked examples to imitate, and llama-server derives its parser
 * and the arguments' grammar from the way the template prints a call. Since that grammar enforces the tools' schemas,
 * the prompt lists only their names and stays short.
 */
export function chatTemplateFor(modelPath: string): string | undefined {
  if (!isSmolLm(modelPath)) return undefined;
  const pastCall = toolCall('{{ call.function.name }}', '{{ call.function.arguments | tojson }}');
  return [
    "{% for message in messages %}{% if message.role == 'system' %}",
    turn('system', '{{ message.content }}'),
    '{% endif %}{% endfor %}',

    '{% if tools %}',
    turn('system', 'Answer with one tool call. Tools:{% for tool in tools %} {{ tool.function.name }}{% endfor %}'),
    ...workedExamples(),
    '{% endif %}',

    "{% for message in messages %}{% if message.role == 'user' %}",
    turn('user', '{{ message.content }}'),
    "{% elif message.role == 'assistant' %}",
    turn('assistant', `{{ message.content or '' }}{% for call in message.tool_calls or [] %}${pastCall}{% endfor %}`),
    "{% elif message.role == 'tool' %}",
    toolResultTurn('{{ message.content }}'),
    '{% endif %}{% endfor %}',

    '{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}',
  ].join('');
}

/** The same template in Go's syntax. Ollama has no grammar, so the model must write each call correctly by itself. */
export function ollamaTemplateFor(modelPath: string): string | undefined {
  if (!isSmolLm(modelPath)) return undefined;
  const pastCall = toolCall('{{ .Function.Name }}', '{{ .Function.Arguments }}');
  return [
    turn('system', '{{ .System }}'),

    '{{ if .Tools }}',
    turn('system', 'Answer with one tool call. Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}'),
    ...workedExamples(),
    '{{ end }}',

    '{{ range .Messages }}{{ if eq .Role "user" }}',
    turn('user', '{{ .Content }}'),
    '{{ else if eq .Role "assistant" }}',
    turn('assistant', `{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}${pastCall}{{ end }}{{ end }}`),
    '{{ else if eq .Role "tool" }}',
    toolResultTurn('{{ .Content }}'),
    '{{ end }}{{ end }}',

    '<|im_start|>assistant\n',
  ].join('');
}

function isSmolLm(modelPath: string): boolean {
  return /smollm2/i.test(basename(modelPath));
}

function workedExamples(): string[] {
  return [
    workedExample('You work in /srv/shop. Commit when you finish.', 'ls docs', 'guide.md'),
    workedExample('# Task\nKeep the change small.', 'echo red > colour.txt', 'exit code 0'),
  ];
}

function workedExample(context: string, command: string, output: string): string {
  return [
    turn('user', `${context}\n\nRun this command with the bash tool: ${command}`),
    turn('assistant', toolCall('bash', `{"command": "${command}"}`)),
    toolResultTurn(output),
    turn('assistant', toolCall('report', '{"status": "done", "summary": "I ran the command."}')),
  ].join('');
}

function toolCall(name: string, argumentsJson: string): string {
  return `<tool_call>{"name": "${name}", "arguments": ${argumentsJson}}</tool_call>`;
}

/** Plain words, because the model mistakes any second kind of tag for the one that it should write. */
function toolResultTurn(output: string): string {
  return turn('user', `Output: ${output}\n\nNow call report.`);
}

function turn(role: string, text: string): string {
  return `<|im_start|>${role}\n${text}<|im_end|>\n`;
}
