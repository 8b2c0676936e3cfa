import type { TaskView } from '../../src/index.ts';

/** A project with one function and its test. The gate runs every script in `test/`. */
export const ADDER = {
  'add.sh': 'add() { echo $(($1 + $2)); }\n',
  'test/add.sh': '. ./add.sh\ntest "$(add 1 2)" = 3\n',
};
export const ADDER_GATE = 'for file in test/*.sh; do test ! -e $file || sh -e $file || exit 1; done';

/** Commands that add a function to that project, a test that needs it, and a test that passes without it. */
export const NEW_CODE = `echo 'twice() { add $1 $1; }' >> add.sh`;
export const REAL_TEST = `printf '. ./add.sh\\ntest "$(twice 2)" = 4\\n' > test/twice.sh`;
export const IDLE_TEST = `printf '. ./add.sh\\ntest "$(add 2 2)" = 4\\n' > test/twice.sh`;

/** The outcome of each of a task's checks, by the check's name. */
export function outcomes({ evidence }: Pick<TaskView, 'evidence'>): Record<string, string> {
  return Object.fromEntries(evidence.map(({ check, outcome }) => [check, outcome]));
}
