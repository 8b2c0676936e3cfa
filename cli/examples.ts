import type { Command } from 'commander';

/** The examples that `--help` prints, by command. A test checks that every command has some. */
const EXAMPLES: Record<string, string[] | undefined> = {
  myco: [
    'myco',
    'myco "Why does @src/app.ts start slowly?"',
    'git diff | myco -p "Review this"',
    'myco -p "What is wrong here?" --attach screen.png',
  ],
  orchestrate: [
    'myco orchestrate plan.md --dry-run',
    'myco orchestrate plan.md --check',
    'myco orchestrate plan.md --verify "npm test" --budget 20',
    'myco orchestrate plan.md --agent codex --review claude',
    'myco orchestrate plan.md --overnight --pr',
    'myco orchestrate plan.md --hosts build,gpu --detach',
    'myco orchestrate plan.md --engine temporal --remote origin',
  ],
  plan: ['myco plan "Add invoices" -o plan.md', 'myco plan tasks.md -o parallel.md'],
  attach: ['myco attach', 'myco attach api/tests'],
  resume: ['myco resume', 'myco resume k3x --budget 50', 'myco resume -p "Now add the tests"'],
  retry: ['myco retry', 'myco retry api --model anthropic/claude-opus-5-5 --fresh', 'myco retry api -p "Use cents"'],
  follow: ['myco follow', 'myco follow k3x --watch --budget 30'],
  fork: ['myco fork', 'myco fork k3x --at 120 -p "Try it with SQLite"'],
  tree: ['myco tree --watch', 'myco tree api --json'],
  logs: ['myco logs api --follow'],
  sessions: ['myco sessions', 'myco sessions --all --json'],
  report: ['myco report', 'myco report k3x --html run.html'],
  why: ['myco why src/api.ts:42'],
  search: [
    'myco search "TODO|FIXME" --path src',
    'myco search --mode symbols --path src/api.ts',
    'myco search "where do we give up on a request" --mode semantic',
  ],
  index: ['myco index', 'myco index add docs', 'myco index drop docs'],
  steer: ['myco steer api "Amounts are in cents"', 'myco steer tests --interrupt "Unit tests only"'],
  pause: ['myco pause', 'myco pause api'],
  unpause: ['myco unpause api'],
  cancel: ['myco cancel api', 'myco cancel'],
  approve: ['myco approve', 'myco approve 3', 'myco approve --all'],
  deny: ['myco deny 3 --reason "Use SQLite"'],
  clean: ['myco clean --dry-run', 'myco clean --session k3x --force'],
  hosts: ['myco hosts', 'myco hosts --json'],
  worker: ['myco worker', 'TEMPORAL_ADDRESS=temporal.example:7233 myco worker --jobs 16'],
  memory: ['myco memory', 'myco memory --json'],
  mcp: ['myco mcp list', 'myco mcp login tracker', 'myco mcp login tracker --no-browser', 'myco mcp logout tracker'],
  acp: ['myco acp', 'myco acp --effort medium --budget 5'],
  config: ['myco config', 'myco config --json'],
  trust: ['myco trust', 'myco trust --revoke'],
  import: ['myco import', 'myco import --write'],
  doctor: ['myco doctor', 'myco doctor build gpu'],
  completion: ['source <(myco completion bash)', 'source <(myco completion zsh)', 'myco completion fish | source'],
  demo: ['myco demo'],
  host: [`echo '{"type":"call","id":1,"method":"hello","params":{"version":1}}' | myco host`],
};

export function addExamples(program: Command): void {
  for (const command of [program, ...program.commands]) {
    const examples = EXAMPLES[command.name()];
    if (examples) command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}`);
  }
}
