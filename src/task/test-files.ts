/* Tells tests from the code that they test, by the usual layouts of JavaScript, Python, Go, Rust, Java and Ruby. */

/** Everything in such a folder belongs to the tests, however deep the folder is. */
const TEST_FOLDER = /^(tests?|e2e|cypress|testdata|__(tests?|mocks|snapshots|fixtures)__)$/i;

/** Test folders with longer names: Gradle's `src/androidTest/` and `src/testFixtures/`, and the likes of `integration_tests/`. */
const OTHER_TEST_FOLDERS = [/(^|\/)src\/([a-z]+Test|testFixtures)\//, /(^|\/)(unit|integration|e2e)[-_]?tests?\//];

/** RSpec and Jasmine keep tests in `spec/`. Other projects keep their specifications there, which are no tests. */
const SPEC_FOLDER = /(^|\/)specs?\//;
const SPECIFICATION = /\.(md|mdx|rst|adoc|txt|html|pdf|ya?ml|json|proto|go|rs)$/;
const SPEC_FIXTURES = /(^|\/)spec\/(fixtures|support|cassettes)\//;

const TEST_NAMES = [
  /(^|[._-])tests?\.[cm]?[jt]sx?$/,
  /[._-](spec|cy|test-d)\.[cm]?[jt]sx?$/,
  /^test[-_].*\.([cm]?[jt]sx?|py|rb|sh)$/,
  /^(tests?|conftest)\.py$/,
  /^tests?\.(rs|rb|sh)$/,
  /_tests?\.(py|rs|sh)$/,
  /_test\.(go|rb)$/,
  /_spec\.rb$/,
  /(Tests?|[a-z]IT)\.(java|kt)$/,
  /\.(snap|bats)$/,
];

/** Whether the file is a test, or a helper, fixture or snapshot of one. `path` is relative to the repository's root. */
export function isTestFile(path: string): boolean {
  const folders = path.split('/');
  const name = folders.pop() ?? '';
  return (
    TEST_NAMES.some((pattern) => pattern.test(name)) ||
    folders.some((folder) => TEST_FOLDER.test(folder)) ||
    OTHER_TEST_FOLDERS.some((pattern) => pattern.test(path)) ||
    SPEC_FIXTURES.test(path) ||
    (SPEC_FOLDER.test(path) && !SPECIFICATION.test(name))
  );
}
