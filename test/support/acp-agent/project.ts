import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { Project, type ProjectOptions } from '../project.ts';
import { TestAgent, type AgentScript } from './index.ts';

export const ON_AGENT = ['--agent', 'mine'];

/** Adds an external agent to the user's config. `settings` are more lines of its table. */
export function addAgent(project: Project, name: string, script: AgentScript, settings = ''): TestAgent {
  const agent = new TestAgent(join(project.out, `agent-${name}`), script);
  appendFileSync(join(project.home, 'config.toml'), `${agent.table(name)}${settings}\n`);
  return agent;
}

/** A project whose user has the external agent `mine`. */
export async function projectWithAgent(options: ProjectOptions & AgentScript & { settings?: string }) {
  const project = await Project.create(options);
  return { project, agent: addAgent(project, 'mine', options, options.settings) };
}
