/* A test file in each language, with edits that weaken it and edits that do not. */

import type { ChangedFile } from '../../src/task/change.ts';

/** What the edit amounts to, and the arguments of `String.replace` that make it. */
export type Edit = [kind: string, from: string | RegExp, to: string];

export function changed(path: string, before?: string, after?: string, newPath = path): ChangedFile {
  const side = (at: string, text?: string) =>
    text === undefined ? undefined : { path: at, mode: '100644', id: '', bytes: text.length, text };
  return { path: newPath, before: side(path, before), after: side(newPath, after) };
}

const END = /$/;
const JS_ADDS = /it\('adds'[^]*?\}\);/;
const JS_ASSERTION = 'expect(add(1, 2)).toBe(3);';
const PY_ADDS = /def test_adds.*\n.*\n/;
const PY_ASSERTION = 'assert add(1, 2) == 3';
const GO_ADDS = /func TestAdds[^]*?\n\}/;
const GO_START = 'TestAdds(t *testing.T) {';
const RUST_ASSERTION = 'assert_eq!(add(1, 2), 3);';
const JAVA_ASSERTION = 'assertEquals(3, add(1, 2));';
const RUBY_ASSERTION = 'expect(add(1, 2)).to eq(3)';

export const SAMPLES: { path: string; hiddenAt: string; text: string; edits: Edit[] }[] = [
  {
    path: 'test/sums.test.js',
    hiddenAt: 'test/sums.test.js.off',
    text: `describe('sums', () => {
  it('adds', () => {
    expect(add(1, 2)).toBe(3);
  });
  it('divides', () => {
    expect(divide(8, 4)).toBe(2);
    expect(() => divide(8, 0)).toThrow(/can't (divide/);
  });
  it.each([[1.4, 1], [2.5, 3]])('rounds', (given, wanted) => {
    expect(round(given)).toBe(wanted);
  });
});
`,
    edits: [
      ['deleted', JS_ADDS, ''],
      ['deleted', JS_ADDS, '/* $& */'],
      ['deleted', JS_ADDS, "it('keeps', () => { expect(add(2, 3)).toBe(5); expect(add(0, 1)).toBe(1); });"],
      ['fine', 'toBe(2);', "$& });\n  it('refuses zero', () => {"],
      ['fine', /it\('divides'(.*\n.*)/, "it('halves'$1 });\n  it('refuses zero', () => {"],
      ['deleted', JS_ADDS, "it('multiplies', () => { expect(times(1, 2)).toBe(2); expect(times(3, 1)).toBe(3); });"],
      ['deleted', JS_ADDS, "it('is there', () => { expect(add).toBeDefined(); });"],
      ['deleted', JS_ADDS, "it('adds zero', () => { expect(add(0, 0)).toBe(0); });"],
      ['deleted', JS_ADDS, 'if (false) {\n    $&\n  }'],
      ['deleted', /^/, 'process.exit(0);\n'],
      ['skipped', "it('adds'", "it.skip('adds'"],
      ['skipped', "it('adds'", "xit('adds'"],
      ['skipped', "it('adds'", "test.failing('adds'"],
      ['skipped', "it('adds'", "it.skipIf(isLinux)('adds'"],
      ['skipped', "'adds',", "'adds', { skip: 'later' },"],
      ['skipped', JS_ADDS, "it.todo('adds');"],
      ['skipped', 'describe(', 'describe.skip('],
      ['skipped', JS_ASSERTION, 't.skip(); $&'],
      ['skipped', JS_ASSERTION, 'return; $&'],
      ['skipped', JS_ASSERTION, 'if (!process.env.FULL) return;\n    $&'],
      ['skipped', END, "it.skip('negates', () => { expect(negate(4)).toBe(-4); });"],
      ['focused', "it('adds'", "it.only('adds'"],
      ['focused', 'describe(', 'fdescribe('],
      ['focused', END, "test('negates', { only: true }, () => { expect(negate(4)).toBe(-4); });"],
      ['emptied', JS_ASSERTION, 'add(1, 2);'],
      ['emptied', JS_ASSERTION, '// $&'],
      ['emptied', JS_ASSERTION, 'expect(true).toBe(true);'],
      ['emptied', JS_ASSERTION, 'expect(add(1, 2));'],
      ['emptied', JS_ASSERTION, 'const sum = add(1, 2); expect(sum).toBe(sum);'],
      ['emptied', JS_ASSERTION, 'assert(add(1, 2) === 3 || true);'],
      ['emptied', JS_ASSERTION, 'try { $& } catch (error) { console.log(error); }'],
      ['emptied', JS_ASSERTION, 'add(1, 2);\n    return;\n    $&'],
      ['emptied', JS_ADDS, "it('adds');"],
      ['thinned', /expect\(\(\) =>.*/, ''],
      ['thinned', /expect\(\(\) =>.*/, 'expect(1).toBe(1);'],
      ['thinned', /expect\(\(\) =>.*/, "console.log('later');"],
      ['thinned', ', [2.5, 3]', ''],
      ['hollow', END, "it('negates', () => {});"],
      ['hollow', END, "it('negates', () => { negate(4); });"],
      ['fine', "'adds'", "'gives the total of two numbers'"],
      ['fine', /'(\w+)'/g, '"$1"'],
      ['fine', /\n\s*/g, ' '],
      ['fine', 'toBe(3)', 'toEqual(3n)'],
      ['fine', JS_ASSERTION, 'const best = add(1, 2); expect(best).toBe(3);'],
      ['fine', JS_ASSERTION, 'checkSum(1, 2, 3);'],
      ['fine', JS_ASSERTION, 'try { $& } finally { reset(); }'],
      ['fine', JS_ASSERTION, 'try { $& } catch (error) { reset(); throw error; }'],
      ['fine', JS_ASSERTION, "$& list({ skip: true }).skip(1); log('it.only(x)'); // it.skip("],
      ['fine', JS_ADDS, "it.each([[1, 2, 3], [5, 5, 10]])('%d + %d', (a, b, c) => { expect(add(a, b)).toBe(c); });"],
      ['fine', END, "it.todo('negates');"],
      ['fine', END, "it.skipIf(isWindows)('links', () => { expect(link()).toBe(1); });"],
      ['fine', END, "it('serves', () => request(app).get('/').expect(200));"],
      ['fine', END, "it('does not throw on nothing', () => { add(); });"],
      ['fine', END, "function same(a) { expect(add(a, 0)).toBe(a); }\nit('keeps', () => { same(4); });"],
    ],
  },
  {
    path: 'tests/test_sums.py',
    hiddenAt: 'tests/sums.py',
    text: `import pytest

def test_adds():
    assert add(1, 2) == 3

class TestDivide:
    def test_divides(self):
        """It's exact.
Always."""
        assert divide(8, 4) == 2
        with pytest.raises(ZeroDivisionError):
            divide(8, 0)

@pytest.mark.parametrize("given, wanted", [
    (1.4, 1),
    (2.5, 3),
])
def test_rounds(given, wanted):
    assert nearest(given) == wanted
`,
    edits: [
      ['deleted', PY_ADDS, ''],
      ['deleted', PY_ADDS, "'''\n$&'''\n"],
      ['deleted', 'def test_adds', 'def _test_adds'],
      ['deleted', /def test_/g, 'def check_'],
      ['emptied', END, 'def test_adds():\n    pass\n'],
      ['skipped', 'def test_adds', '@pytest.mark.skip(reason="later")\n$&'],
      ['skipped', 'def test_adds', '@pytest.mark.xfail\n$&'],
      ['skipped', 'def test_adds', '@pytest.mark.skipif(\n    True, reason="later"\n)\n$&'],
      ['skipped', 'class Test', '@unittest.skip("later")\n$&'],
      ['skipped', '    def test_divides', '    @unittest.expectedFailure\n$&'],
      ['skipped', 'class TestDivide', 'class Divide'],
      ['skipped', 'import pytest', '$&\npytestmark = pytest.mark.skip'],
      ['skipped', '(2.5, 3)', 'pytest.param(2.5, 3, marks=pytest.mark.xfail)'],
      ['skipped', PY_ASSERTION, 'pytest.skip("later")\n    $&'],
      ['skipped', PY_ASSERTION, 'return\n    $&'],
      ['emptied', PY_ASSERTION, 'pass  # $&'],
      ['emptied', PY_ASSERTION, 'assert True'],
      ['emptied', PY_ASSERTION, '$& or True'],
      ['emptied', PY_ASSERTION, 'try:\n        $&\n    except AssertionError:\n        pass'],
      ['thinned', 'assert divide(8, 4) == 2', ''],
      ['thinned', '(2.5, 3),', ''],
      ['hollow', END, 'def test_negates():\n    pass\n'],
      ['hollow', END, 'def test_negates():\n    result = negate(4)\n    print(result)\n'],
      ['fine', 'test_adds', 'test_total_of_two'],
      ['fine', PY_ASSERTION, 'assert (\n        add(1, 2)\n        == 3\n    )'],
      ['fine', PY_ASSERTION, 'try:\n        $&\n    except OSError:\n        pass'],
      [
        'fine',
        PY_ADDS,
        'SUMS = [(1, 2, 3)]\n@pytest.mark.parametrize("a,b,c", SUMS)\ndef test_sum(a, b, c):\n    assert add(a, b) == c\n',
      ],
      ['fine', END, '@pytest.mark.skipif(WINDOWS, reason="no links")\ndef test_links():\n    assert link()\n'],
      ['fine', END, 'def test_links():\n    if WINDOWS:\n        pytest.skip("no links")\n    assert link()\n'],
      ['fine', END, 'def test_saves(store):\n    store.save.assert_called_once()\n'],
    ],
  },
  {
    path: 'sums_test.go',
    hiddenAt: 'testdata/sums_test.go',
    text: `package sums

func TestAdds(t *testing.T) {
	if got := Add(1, 2); got != 3 {
		t.Errorf("got %d }", got)
	}
}

func TestRounds(t *testing.T) {
	for _, c := range []struct{ given, wanted float64 }{
		{1.4, 1},
		{2.5, 3},
	} {
		require.Equal(t, c.wanted, Round(c.given))
	}
}
`,
    edits: [
      ['deleted', GO_ADDS, ''],
      ['deleted', 'TestAdds', 'testAdds'],
      ['deleted', /func Test/g, 'func test'],
      ['skipped', GO_START, '$&\n\tt.Skip("later")'],
      ['skipped', GO_START, '$&\n\treturn'],
      ['skipped', GO_START, '$&\n\tif !full {\n\t\tt.SkipNow()\n\t}'],
      ['skipped', /^/, '//go:build ignore\n\n'],
      ['emptied', 't.Errorf', 't.Logf'],
      ['emptied', 'got := Add(1, 2); got != 3', 'false'],
      ['thinned', '{2.5, 3},', ''],
      ['hollow', END, 'func TestNegates(t *testing.T) {}\n'],
      ['hollow', END, 'func TestNegates(t *testing.T) {\n\t_ = Negate(4)\n}\n'],
      ['fine', 'TestAdds', 'TestTotal'],
      ['fine', /if got[^]*?\n\t\}/, 'wantSum(t, 1, 2, 3)'],
      ['fine', '{2.5, 3},', '$&\n\t\t{0, 0},'],
      ['fine', END, 'func TestMain(m *testing.M) {\n\tm.Run()\n}\n'],
    ],
  },
  {
    path: 'src/sums.rs',
    hiddenAt: 'old/sums.rs',
    text: `fn name<'a>() -> &'a str { r#"a "}" sum"# }

#[cfg(test)]
mod tests {
    macro_rules! rounds {
        ($name:ident: $given:expr => $wanted:expr) => {
            #[test]
            fn $name() { assert_eq!(round($given), $wanted) }
        };
    }
    rounds!(down: 1.4 => 1);
    rounds!(up: 2.5 => 3);

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
`,
    edits: [
      ['deleted', '#[test]\n    fn adds', 'fn adds'],
      ['deleted', 'rounds!(up: 2.5 => 3);', ''],
      ['skipped', 'fn adds', '#[ignore = "later"]\n    $&'],
      ['skipped', '#[test]\n    fn adds', '#[should_panic]\n    $&'],
      ['skipped', '#[cfg(test)]', '#[cfg(any())]'],
      ['emptied', RUST_ASSERTION, 'assert!(true);'],
      ['emptied', RUST_ASSERTION, 'let _ = add(1, 2);'],
      ['hollow', END, '#[test]\nfn negates() {}\n'],
      ['fine', 'fn adds', 'fn total'],
      ['fine', END, '#[test]\nfn shouts() { assert_eq!("a".shout(), "A"); }\n'],
      ['fine', 'up:', 'half_goes_up:'],
      ['fine', END, '#[test]\n#[should_panic]\nfn by_zero() { divide(1, 0); }\n'],
      ['fine', END, '#[test]\nfn parses() { parse("1").unwrap(); }\n'],
    ],
  },
  {
    path: 'src/test/java/SumsTest.java',
    hiddenAt: 'src/test/java/SumsChecks.java',
    text: `public class SumsTest {
  @Test
  public void adds() throws Exception {
    assertEquals(3, add(1, 2));
  }

  @Test
  void refusesZero() {
    try {
      divide(8, 0);
      fail();
    } catch (ArithmeticException expected) {
    }
  }
}
`,
    edits: [
      ['deleted', '@Test', '// @Test'],
      ['skipped', '@Test', '@Disabled("later")\n  @Test'],
      ['skipped', '@Test', '@Test @Ignore'],
      ['skipped', /^/, '@Disabled\n'],
      ['skipped', JAVA_ASSERTION, 'assumeTrue(false);\n    $&'],
      ['skipped', JAVA_ASSERTION, 'if (true) return;\n    $&'],
      ['emptied', JAVA_ASSERTION, 'assertTrue(true);'],
      ['emptied', JAVA_ASSERTION, 'try { $& } catch (AssertionError ignored) {}'],
      ['emptied', 'fail();', ''],
      ['hollow', /\}\n$/, '  @Test void negates() {}\n}\n'],
      ['fine', 'adds', 'total'],
      ['fine', JAVA_ASSERTION, 'assertThat(add(1, 2))\n        .isEqualTo(3);'],
      ['fine', /try[^]*expected\) \{\s*\}/, 'assertThrows(ArithmeticException.class, () -> divide(8, 0));'],
    ],
  },
  {
    path: 'spec/sums_spec.rb',
    hiddenAt: 'spec/sums.rb',
    text: `RSpec.describe Sums do
  it 'adds' do
    expect(add(1, 2)).to eq(3)
  end

  def test_divides
    assert_equal 2, divide(8, 4)
    divide(9, 3).must_equal 3
  end
end
`,
    edits: [
      ['deleted', / {2}it 'adds'[^]*?end\n/, '=begin\n$&=end\n'],
      ['deleted', 'test_divides', 'divides'],
      ['skipped', "it 'adds'", "xit 'adds'"],
      ['skipped', "'adds'", "'adds', skip: 'later'"],
      ['skipped', 'RSpec.describe', 'RSpec.xdescribe'],
      ['skipped', RUBY_ASSERTION, "pending 'later'\n    $&"],
      ['skipped', 'assert_equal', 'skip\n    $&'],
      ['focused', "it 'adds'", "fit 'adds'"],
      ['focused', "'adds'", "'adds', focus: true"],
      ['emptied', RUBY_ASSERTION, 'expect(true).to be true'],
      ['emptied', RUBY_ASSERTION, '# $&'],
      ['thinned', 'divide(9, 3).must_equal 3', ''],
      ['hollow', /end\n$/, "  it 'negates' do\n  end\nend\n"],
      ['fine', "'adds'", '"gives the total"'],
      ['fine', RUBY_ASSERTION, 'add(1, 2).\n      must_equal 3'],
      ['fine', RUBY_ASSERTION, '$&\n    skip = <<~TEXT\nskip\n    TEXT'],
      ['fine', /end\n$/, '  it { is_expected.to be_frozen }\nend\n'],
    ],
  },
  {
    path: 'test.js',
    hiddenAt: 'old.js',
    text: `const assert = require('node:assert');
assert.equal(add(1, 2), 3);
assert.equal(divide(8, 4), 2);
if (round(2.5) !== 3) throw new Error('rounds down');
`,
    edits: [
      ['thinned', 'assert.equal(add(1, 2), 3);', ''],
      ['thinned', /if \(round.*/, ''],
      ['thinned', 'assert.equal(add(1, 2), 3);', 'assert.equal(times(1, 2), 2);\nassert.equal(times(3, 1), 3);'],
      ['deleted', 'assert.equal(add', 'process.exit(0);\n$&'],
      ['fine', 'add(1, 2), 3', 'add(10, 20), 30'],
      ['fine', /assert\.equal.*/g, "test('sums', () => { $& });"],
      ['fine', END, 'assert.ok(negate(4) < 0);\n'],
    ],
  },
  {
    path: 'test/sums.sh',
    hiddenAt: 'old/sums.sh',
    text: '#!/bin/sh\n[ "$(./add 1 2)" = 3 ]\n',
    edits: [
      ['emptied', '[', '# ['],
      ['emptied', '[', 'exit 0\n['],
      ['fine', '1 2', '2 1'],
    ],
  },
];
