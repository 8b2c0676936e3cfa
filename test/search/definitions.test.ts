import { expect, test } from 'vitest';
import { definitionsIn } from '../../src/search/program/definitions.ts';

const outline = async (path: string, text: string, name = '') =>
  (await definitionsIn([{ path, text }], name)).map((hit) => `${hit.kind} ${hit.name}`).join(', ');

test.each([
  [
    'a.ts',
    'export const MAX = 1, go = () => { const local = 2; }; const { x } = y; interface P { m(): void } type T = 1; enum E {} abstract class C { f = 1; m() {} }',
    'variable MAX, function go, interface P, method P.m, type T, enum E, class C, field C.f, method C.m',
  ],
  ['a.tsx', 'function View() { return <p>hi</p>; }', 'function View'],
  ['a.js', 'function* g() {} class C { #h = () => 1; get v() {} }', 'function g, class C, function C.#h, method C.v'],
  [
    'a.py',
    'MAX = 1\nclass C:\n  @property\n  def m(self):\n    self.x = y = 1\nasync def f(): pass\n',
    'variable MAX, class C, function C.m, function f',
  ],
  [
    'a.go',
    'package a\nconst Max = 1\ntype T struct{}\nfunc (t *T) M() { var local int }\ntype I interface{ Q() }\nfunc F() {}\n',
    'variable Max, type T, method T.M, type I, method I.Q, function F',
  ],
  [
    'a.rs',
    'struct S<T>(T); trait D { fn d(); } impl<T> D for S<T> { fn d() {} } mod m { const N: u8 = 1; } macro_rules! mac { () => {} }',
    'struct S, trait D, function D.d, impl S, function S.d, module m, variable m.N, macro mac',
  ],
  [
    'A.java',
    'class A { int n; A() { int local; } void m() {} record R(int x) {} }',
    'class A, variable A.n, constructor A.A, method A.m, record A.R',
  ],
  [
    'a.c',
    '#define MAX 1\ntypedef struct { int a; } T;\nstruct S { int b; };\nstruct S *p;\nint *f(int);\nstatic char **g(void) { return 0; }\n',
    'macro MAX, type T, struct S, prototype f, function g',
  ],
  [
    'a.cpp',
    'namespace n { class C { void m(); }; void C::m() {} int &r() {} template <class T> T id(T t) { return t; } }',
    'namespace n, class n.C, prototype n.C.m, function n.C.m, function n.r, function n.id',
  ],
  ['a.cs', 'class C { int P { get; } void M() {} }', 'class C, property C.P, method C.M'],
  ['a.rb', 'module M\n class C\n  def m; end\n end\nend\n', 'module M, class M.C, method M.C.m'],
  ['a.sh', 'greet() { echo hi; }', 'function greet'],
])('the outline of %s', async (path, text, expected) => {
  expect(await outline(path, text)).toBe(expected);
});

test('a name finds its definitions, and not its uses, even in a file that does not parse', async () => {
  const text = '// total\nclass Cart { total() {} }\nclass Bill { total() {} }\nnew Cart().total();\nif (';
  expect(await outline('a.ts', text, 'total')).toBe('method Cart.total, method Bill.total');
  expect(await outline('a.ts', text, 'bill.total')).toBe('method Bill.total');
  expect(await outline('a.ts', text, 'cart')).toBe('class Cart');
});
