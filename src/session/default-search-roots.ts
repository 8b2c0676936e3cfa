import { join } from 'node:path';
import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { Memory } from '../context/memory.ts';
import { loadSkills } from '../context/skills.ts';
import { findInstructions, findUserInstructions } from '../hosts/program/instruction-files.ts';

/** The paths of skills, instructions and memory, which are always indexed. */
export async function defaultSearchRoots(locations: Locations, { settings }: Config): Promise<string[]> {
  const { project, cwd } = locations;
  const ofUser = findUserInstructions(locations, { paths: [], known: [] }, () => undefined);
  return [
    ...(await loadSkills(locations, () => undefined)).all.map(({ folder }) => folder),
    ...ofUser.map(({ file }) => file),
    ...findInstructions({ folder: cwd, paths: [], known: [] }).instructions.map(({ file }) => join(project, file)),
    ...(settings.memory.enabled ? Object.values(new Memory(locations).folders) : []),
  ];
}
