import { afterAll, type TestContext } from 'vitest';
import { needs } from '../processes.ts';
import { startGitea } from './gitea.ts';
import { startGitHub } from './github.ts';
import type { TestForge, TestRepository } from './test-forge.ts';

const FORGES = { gitea: { program: 'gitea', start: startGitea }, github: { program: 'gh', start: startGitHub } };

export const FORGE_KINDS = ['gitea', 'github'] as const;

/**
 * Call it at the top of a file or a `describe`. The forge starts when a test first asks for a repository, and stops
 * after the last.
 */
export function useForge(kind: keyof typeof FORGES): (context: TestContext) => Promise<TestRepository> {
  let forge: Promise<TestForge> | undefined;
  afterAll(async () => (await forge)?.stop());
  return async (context) => {
    needs(FORGES[kind].program, context);
    return (await (forge ??= FORGES[kind].start())).repository();
  };
}
