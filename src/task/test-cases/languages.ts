/* How tests are written in each language. Repeats have upper bounds, so that no text can make a pattern slow. */

import { anyOf, inOrder, type Language } from './language.ts';

const SLASH_COMMENTS = anyOf(/\/\/.*/, /\/\*[^]*?(?:\*\/|(?![^]))/);
const HASH_COMMENT = /#.*/;
const DOUBLE_QUOTED = /(?<!\\)"(?:[^"\\\n]|\\[^])*"/;
const SINGLE_QUOTED = /(?<!\\)'(?:[^'\\\n]|\\[^])*'/;
const TRIPLE_QUOTED = /"""(?:[^\\]|\\[^])*?(?:"""|\\?(?![^]))/;
const CHARACTER = /'(?:[^'\\\n]|\\.[^'\n]{0,8})'/;
/** A slash starts a regular expression only where a value can start. */
const REGEX_LITERAL = inOrder(
  /(?<=[(,=:[!&|?~]\s{0,40}|=> |(?:return|match) )/,
  /\/(?:\\.|\[(?:\\.|[^\]\\\n]){0,80}\]|[^/\\\n[]){1,300}\//,
);

const NOT_A_MEMBER = /(?<![\w$.]|function )/;
const NAMED_TABLE =
  /\b(?:\w{0,30}(?:[cC]ases|CASES|[eE]xamples|EXAMPLES)|tests|TESTS|table)\b[^=\n(]{0,80}= (?:&|vec!)?\[/g;
const JS_MODIFIERS = /(?:\.(?:only|skip|todo|each|for|concurrent|serial|sequential|failing|fails|fixme|skipIf|runIf))*/;
/** What follows a key of the options in `test('name', { skip: true }, () => {})`. */
const JS_IN_OPTIONS = /(?=[^{}]{0,200}\},\s*(?:async|function|\([^()]{0,80}\)\s*=>|\w+\s*=>))/;

const JAVASCRIPT: Language = {
  extensions: /\.[cm]?[jt]sx?$/,
  foundAt: /[._-](test|spec|cy)\.\w+$|(^|\/)__tests__\//,
  comments: SLASH_COMMENTS,
  strings: anyOf(DOUBLE_QUOTED, inOrder(/(?<!\w)/, SINGLE_QUOTED), /`(?:[^`\\]|\\[^])*(?:`|\\?(?![^]))/, REGEX_LITERAL),
  blocks: 'call',
  test: inOrder(NOT_A_MEMBER, /[xf]?it|x?test|x?specify|(?:Deno|QUnit|tap|t)\.test/, JS_MODIFIERS, /(?= ?[("<])/),
  group: inOrder(NOT_A_MEMBER, /[xf]?describe|x?context|suite|test\.describe/, JS_MODIFIERS, /(?= ?[("<])/),
  definition: /\b(?:function|const|let|var) (?<name>[\w$]+)/g,
  table: anyOf(/\.(?:each|for)\(\s*\[/, /\bof \[/, NAMED_TABLE),
  assertion: anyOf(
    /\b(?:assert|expect)\w*(?:\.\w+){0,3} ?[(<]/,
    /\.should\b|\bshould[(.]/,
    /\bt\.(?!test|skip|todo|end|log|mock|diagnostic|before|after|teardown|context|timeout|pass|comment)\w+\(/,
    /(?<![\w.])(?:ok|equal|(?:not)?(?:[sS]trict|[dD]eep|DeepStrict|deepStrict)Equal|throws|rejects|fail)\(/,
  ),
  implicitAssertion: anyOf(
    /\bthrow\b/,
    /\bexit\((?!0)|\bexitCode\b/,
    /\b(?:done|reject|cy)\b/,
    /\b(?:get|find)(?:All)?By|\bwaitFor/,
    /\bsatisfies\b/,
  ),
  skips: anyOf(
    /\b(?:it|test|specify|describe|context|suite)(?:\.\w+)?\.(?:skip|todo|failing|fails|fixme)\b/,
    /\.(?:skipIf\((?:true|1)|runIf\((?:false|0))\)/,
    inOrder(NOT_A_MEMBER, /x(?:it|test|specify|describe|context)\b/),
    inOrder(NOT_A_MEMBER, /(?:t|this|ctx|context)\.(?:skip|todo)\(|(?:skip|pending)\((?:"_*")?\)/),
    inOrder(/\b(?:skip|todo): ?(?:true|1|")/, JS_IN_OPTIONS),
  ),
  conditions: anyOf(/\.(?:skipIf|runIf)\(/, inOrder(/\b(?:skip|todo): ?(?! |false)/, JS_IN_OPTIONS)),
  focus: anyOf(
    /\b(?:it|test|specify|describe|context|suite)(?:\.\w+)?\.only\b/,
    inOrder(NOT_A_MEMBER, /f(?:it|describe)(?:\(\s*"|\.each)/),
    inOrder(/\bonly: ?true/, JS_IN_OPTIONS),
  ),
  deadBlock: anyOf(/\bif ?\((?:false|0)(?:\)| &&)/, /\bfalse && (?=assert|expect)/),
  catchAll: /\bcatch\b(?<!\.catch)/g,
};

const PYTHON: Language = {
  extensions: /\.py$/,
  foundAt: /(^|\/)test[^/]*$|_test\.py$/,
  redefinesTests: true,
  comments: HASH_COMMENT,
  strings: anyOf(TRIPLE_QUOTED, /'''(?:[^\\]|\\[^])*?(?:'''|\\?(?![^]))/, DOUBLE_QUOTED, SINGLE_QUOTED),
  blocks: 'indentation',
  test: /\b(?:async )?def (?<name>test[^\s(]*)/g,
  group: /\bclass (?<name>\w+)/g,
  definition: /(?:\bdef |^(?=\w+ = ))(?<name>\w+)/gm,
  table: anyOf(/\bparametrize\(\s*(?:"_*"|[[(][^\])]{0,200}[\])]),\s*[[(]/, /\bfor [\w, ]{1,80} in [[(]/, NAMED_TABLE),
  assertion: anyOf(/\bassert\w*/, /\b(?:pytest|self)\.(?:raises|warns|deprecated_call|fail\w*)\(/, /\bwith raises\(/),
  implicitAssertion: anyOf(/\braise\b/, /\bexit\((?!0)/, /\bself\.(?!assert)\w+\(/, /\bsuper\(/, /\bcheck=True/),
  skips: anyOf(
    /@(?:\w+\.){0,2}(?:skip|expectedFailure)\b|\bmark\.skip\b/,
    /\bmark\.xfail\b(?!\(\s*(?!reason|strict|raises|run)[a-z])/,
    /\b(?:skip[iI]f\(\s*(?:True|1)|skipUnless\(\s*(?:False|0))\s*[,)]/,
    /\b(?:pytest\.(?:skip|xfail)|self\.skipTest)\(|\braise (?:unittest\.)?SkipTest/,
    /\b__test__ = False/,
  ),
  conditions: anyOf(
    /\b(?:skip[iI]f|skipUnless|importorskip|mark\.xfail)\(/,
    // pytest collects no class that has neither a base nor a name that starts with `Test`, and no fixture.
    /\bclass (?!Test)\w+(?:\(\)|\(object\))?:(?<=^class .{0,200})/,
    /@pytest\.fixture/,
  ),
  fileSkips: anyOf(
    /^pytestmark\b[^]{0,200}?\b(?:skip|skipif|xfail)\b/,
    /^(?:\w+ = )?pytest\.(?:skip|importorskip)\(|\ballow_module_level=True/,
    /^__test__ = False|^raise (?:unittest\.)?SkipTest/,
  ),
  deadBlock: anyOf(
    /\bif (?:False|0)(?::| and\b)/,
    /\bwith (?:contextlib\.)?suppress\((?:AssertionError|(?:Base)?Exception)/,
  ),
  catchAll: /\bexcept(?::|[^:\n]{0,80}\b(?:AssertionError|(?:Base)?Exception)\b)/g,
};

const GO: Language = {
  extensions: /\.go$/,
  foundAt: /^(?!(.*\/)?(testdata\/|[._])).*_test\.go$/,
  comments: SLASH_COMMENTS,
  strings: anyOf(DOUBLE_QUOTED, CHARACTER, /`[^`]*`/),
  blocks: 'braces',
  test: /^func (?:\([^()\n]*\) )?(?<name>(?:Test|Fuzz)(?!Main\b|[a-z])\w*)/gm,
  definition: /^(?:func|var) (?<name>\w+)/gm,
  table: anyOf(/(?:\[\]|map\[string\])struct ?\{[^{}]{0,2000}\} ?\{/, /\b(?:tests|\w{0,30}[cC]ases) :?= \[\]\w+\{/),
  assertion: anyOf(
    /\b(?:t|tb|f)\.(?:Error|Fatal|Fail)\w*\(/,
    /\b(?:assert|require|is|qt|suite)\.[A-Z]\w*\(/,
    /\bExpect\(/,
  ),
  implicitAssertion: anyOf(/[(,] ?[tf][,)]/, /\bpanic\(/, /\bs\.[A-Z]/),
  skips: /\b(?:t|tb|f|T\(\))\.Skip(?:f|Now)?\(/g,
  conditions: /\btesting\.Short\(\)/g,
  fileSkips: /^\/\/go:build |^\/\/ \+build (?<!\/\/go:build[^]{0,200})/gm,
  deadBlock: anyOf(/\bif false\b(?! \|\|)/, /&& false \{$/),
};

const RUST: Language = {
  extensions: /\.rs$/,
  foundAt: /(^|\/)(src|tests)\//,
  hasInlineTests: true,
  comments: SLASH_COMMENTS,
  strings: anyOf(/\br(?<hashes>#{0,9})"[^]*?(?:"\k<hashes>|(?![^]))/, /"(?:[^"\\]|\\[^])*(?:"|\\?(?![^]))/, CHARACTER),
  blocks: 'braces',
  test: inOrder(
    anyOf(
      /#\[(?:\w+::)?(?:test|rstest|test_case|quickcheck|wasm_bindgen_test)\b[^{};]{0,2000}?\bfn /,
      // A module of tests in a file of its own runs only while it is declared.
      /#\[cfg\(test\)\]\s*mod (?=\w+;)/,
    ),
    /(?<name>\w+)/,
  ),
  testMacro: /\bmacro_rules! (?<name>\w+)[^#]{0,600}#\[test\]/g,
  group: /\b(?:pub )?mod (?<name>\w+)(?=\s*\{)/g,
  definition: /\b(?:fn|macro_rules!|const|static) (?<name>\w+)/g,
  table: anyOf(/\bfor [\w, ()&]{1,80} in &?\[/, NAMED_TABLE),
  assertion: anyOf(/\b(?:\w+_)?assert\w*!? ?\(/, /\b(?:panic|unreachable)!/),
  implicitAssertion: anyOf(
    /\.(?:unwrap|expect)\w*\(/,
    /\?[;.]/,
    /\bmod \w+;/,
    /#\[should_panic/,
    /\b(?!e?print|dbg|vec|format|todo)\w+!/,
    /::</,
  ),
  skips: anyOf(/#\[ignore\b/, /#\[cfg\((?:all\(test, ?)?(?:any\(\)|false|FALSE|not\(test\))/),
  conditions: anyOf(/#\[should_panic/, /#\[cfg\((?!test\))/, /#\[cfg_attr\([^\]]{0,200}\bignore\b/),
  fileSkips: /^#!\[cfg\((?!test\))/gm,
  deadBlock: anyOf(/\bif false\b(?! \|\|)/, /\blet _ = (?:\w+::){0,2}catch_unwind/),
};

const JAVA: Language = {
  extensions: /\.(java|kt)$/,
  foundAt: /^(?!(.*\/)?src\/main\/)(.*\/)?(Test\w*|\w*(Tests?|TestCase|IT))\.\w+$/,
  comments: SLASH_COMMENTS,
  strings: anyOf(TRIPLE_QUOTED, DOUBLE_QUOTED, CHARACTER, /`[^`\n]*`/),
  blocks: 'braces',
  test: inOrder(
    /@(?:[\w.]{1,40}\.)?(?:Parameterized|Repeated)?Test\b/,
    /[^;]{0,2000}?\b(?:void|fun) /,
    /(?<name>\w+|"_*")/,
  ),
  // JUnit 3 goes by a method's name.
  unmarkedTest: { inFilesWith: /\bextends \w*TestCase\b/, test: /\bpublic void (?<name>test\w*)/g },
  group: /\b(?:(?:public|static|final|abstract|internal|inner) ){0,3}class (?<name>\w+)/g,
  definition: /\b(?:private|static|void|fun)\b[^=(;\n]{0,120} (?<name>\w+)(?=\(| =)/g,
  table: /@(?:Csv|Value)Source\(\s*(?:\w+ = )?\{/g,
  assertion: anyOf(
    /\b(?:assert|verify)\w*/,
    /\bfail\(|\bexpect\.that\(/,
    /\.(?:andExpect|expect\w*)\(/,
    /\bshould[A-Z]\w* (?![({])/,
  ),
  implicitAssertion: anyOf(/\bthrow\b/, /\bexpected(?:Exceptions)? ?=/),
  skips: anyOf(
    /@(?:[\w.]{1,40}\.)?(?:Disabled|Ignore)\b/,
    /\benabled ?= ?false(?<=@Test\(.{0,200})/,
    /\bassume(?:True\(false|False\(true)/,
  ),
  conditions: anyOf(
    /@(?:Disabled|Enabled)\w+/,
    /\bassum(?:e|ing)[A-Z]\w*\(/,
    /@Test ?\(expected/,
    /\bprivate void(?<=@Test\s+private void)/,
  ),
  deadBlock: /\bif ?\(false(?:\)| &&)/g,
  catchAll: /\bcatch ?\([^()]{0,80}\b(?:Throwable|Error|Assertion\w*Error)\b/g,
};

const RUBY_LINE_START = /(?<=^[ \t]{0,80})/;

const RUBY: Language = {
  extensions: /\.rb$/,
  foundAt: /_(spec|test)\.rb$|(^|\/)(test|spec)_[^/]*$/,
  comments: anyOf(HASH_COMMENT, /^=begin[^]*?(?:^=end|(?![^]))/, /^__END__$[^]*/),
  strings: anyOf(
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    REGEX_LITERAL,
    /<<[~-]?['"]?(?<tag>[A-Z_]{2,40})\b[^]*?(?:^[ \t]*\k<tag>$|(?![^]))/,
  ),
  blocks: 'indentation',
  test: inOrder(
    RUBY_LINE_START,
    /def (?<name>test_\w*)\b(?!\(\w)|[xf]?(?:it|specify|example|scenario|test)(?=[ (]+(?:"|\{|do\b))/,
  ),
  group: inOrder(RUBY_LINE_START, /class (?<name>\w+)|(?:RSpec\.)?[xf]?(?:describe|context|feature)(?=[ (])/),
  definition: /(?:\bdef |\b(?=[A-Z_]{1,40} = ))(?<name>\w+)/g,
  table: NAMED_TABLE,
  assertion: anyOf(
    /\b(?:assert|refute|flunk)\w*/,
    /\bexpect ?[({]|\bis_expected\b/,
    /\b(?:must|wont)_\w+|\bshould(?:_not)?\b/,
  ),
  implicitAssertion: anyOf(/\b(?:raise|abort)\b/, /\.(?:expects|verify)\b/),
  skips: anyOf(
    inOrder(RUBY_LINE_START, /(?:RSpec\.)?x(?:it|specify|example|scenario|describe|context|feature)\b/),
    inOrder(RUBY_LINE_START, /(?:skip|pending|omit)(?=$|[ (](?![ ]*[=.]))/),
    /, (?::(?:skip|pending)\b|(?:skip|pending): (?:true|"_*"))(?=.{0,80} do$)/,
  ),
  conditions: /, (?:skip|pending|if|unless): (?=.{0,80} do$)/gm,
  focus: anyOf(
    inOrder(RUBY_LINE_START, /(?:RSpec\.)?f(?:it|specify|example|scenario|describe|context)[ (](?!=)|focus$/),
    /, (?::focus\b|focus: true)(?=.{0,80} do$)/,
  ),
  deadBlock: inOrder(RUBY_LINE_START, /if false$|unless true$/),
  catchAll: /\brescue .{0,80}\b(?:Exception|Assertion|ExpectationNotMetError)\b/g,
};

export function testLanguageOf(path: string): Language | undefined {
  return [JAVASCRIPT, PYTHON, GO, RUST, JAVA, RUBY].find(({ extensions }) => extensions.test(path));
}
