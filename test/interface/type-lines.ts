import { ModifierFlags, type Node } from 'typescript/ast';
import { isCallExpression, isIdentifier } from 'typescript/ast/is';
import {
  API,
  SymbolFlags,
  TypeFlags,
  type Checker,
  type Program,
  type Signature,
  type Symbol as TypeSymbol,
  type Type,
} from 'typescript/sync';

/*
 * Asks the compiler about myco's types, and writes each as lines such as `Result.budget.limitUsd: number`. The only names of types
 * in those lines are the package's exports and the language's own, so any other type can be renamed or moved.
 */

const INTERNAL_TYPES = 'test/interface/internal-types.ts';

export class TypeLines {
  readonly #api: API;
  readonly #checker: Checker;
  readonly #program: Program;
  readonly #exports: Map<string, TypeSymbol>;
  /** The types that are written by name wherever they are used, each with the keys by which a copy of it is recognised. */
  readonly #namedTypes: { name: string; type: Type; keys: string }[];

  constructor(private readonly repository: string) {
    this.#api = new API({ cwd: repository });
    const config = `${repository}/test/interface/tsconfig.json`;
    const project = this.#api.createSnapshot({ openProjects: [config] }).getConfiguredProject(config)!;
    [this.#checker, this.#program] = [project.checker, project.program];
    this.#exports = this.#exportsOf('src/index.ts');
    const record = this.#exportsOf(INTERNAL_TYPES).get('RolloutRecord')!;
    this.#namedTypes = [...this.#exports, ['record', record] as const]
      .filter(([, { flags }]) => flags & SymbolFlags.Type)
      .map(([name, symbol]) => ({ name, type: this.#checker.getDeclaredTypeOfSymbol(symbol) }))
      .map(({ name, type }) => ({ name, type, keys: this.#keysOf(type) }));
  }

  close(): void {
    this.#api.close();
  }

  /** Every type that the package exports, member by member. */
  ofExportedTypes(): string[] {
    return this.#namedTypes.flatMap(({ name, type }) => (this.#exports.has(name) ? this.#expand(name, type, []) : []));
  }

  /** A function or a class that the package exports. */
  ofExportedValue(name: string): string[] {
    return this.#expand(`typeof ${name}`, this.#checker.getTypeOfSymbol(this.#exports.get(name)!), []);
  }

  /** One export of `internal-types.ts`. */
  ofInternalType(name: string, path: string): string[] {
    const symbol = this.#exportsOf(INTERNAL_TYPES).get(name)!;
    return this.#expand(path, this.#checker.getDeclaredTypeOfSymbol(symbol), []);
  }

  /** What is passed to a function anywhere in `cli/`, under the name of the file that calls it. */
  ofArgumentsTo(functionName: string): string[] {
    const lines: string[] = [];
    for (const file of this.#program.getSourceFileNames()) {
      if (!file.startsWith(`${this.repository}/cli/`)) continue;
      const path = /([^/]+)\.ts$/.exec(file)![1]!;
      const visit = (node: Node): void => {
        if (isCallExpression(node) && isIdentifier(node.expression) && node.expression.text === functionName) {
          const argument = node.arguments[0]!;
          // The compiler widens the `type` of an object literal to `string`.
          const tag = /^{ type: '(\w+)'/.exec(argument.getText())?.[1];
          lines.push(...this.#describe(tag ? `${path}<${tag}>` : path, this.#checker.getTypeAtLocation(argument), []));
        }
        node.forEachChild(visit);
      };
      visit(this.#program.getSourceFile(file)!);
    }
    return lines;
  }

  #exportsOf(file: string): Map<string, TypeSymbol> {
    const module = this.#checker.getSymbolAtLocation(this.#program.getSourceFile(`${this.repository}/${file}`)!)!;
    return new Map(
      this.#checker
        .getExportsOfModule(module)
        .toSorted((a, b) => a.name.localeCompare(b.name, 'en'))
        .map((symbol) => [
          symbol.name,
          symbol.flags & SymbolFlags.Alias ? this.#checker.getAliasedSymbol(symbol) : symbol,
        ]),
    );
  }

  /** `enclosing` is the types that this one is inside, at which a recursive type stops. */
  #describe(path: string, type: Type, enclosing: Type[]): string[] {
    const name = this.#nameOf(type);
    if (name) return [`${path}: ${name}`];
    return enclosing.includes(type) ? [`${path}: recursive`] : this.#expand(path, type, enclosing);
  }

  #expand(path: string, type: Type, enclosing: Type[]): string[] {
    const checker = this.#checker;
    const describe = (suffix: string, part: Type) => this.#describe(path + suffix, part, [...enclosing, type]);
    if (type.isUnionType()) return type.getTypes().flatMap((member) => describe('', member));
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) return [`${path}: ${checker.typeToString(type)}`];

    if (type.isTypeReference()) {
      const items = checker.getTypeArguments(type);
      if (checker.isArrayType(type)) return describe('[]', items[0]!);
      if (type.isTupleType()) return items.flatMap((item, index) => describe(`[${index}]`, item));
    }
    const symbol = type.getSymbol();
    if (symbol && isBuiltIn(symbol) && symbol.flags & (SymbolFlags.Interface | SymbolFlags.Class)) {
      const [content] = type.isTypeReference() ? checker.getTypeArguments(type) : [];
      const isContainer = content && !(content.flags & TypeFlags.TypeParameter);
      return isContainer ? describe(` ${symbol.name}`, content) : [`${path}: ${symbol.name}`];
    }

    const signatureLines = (prefix: string, signature: Signature): string[] => [
      ...signature
        .getParameters()
        .flatMap((parameter, index) => describe(`${prefix}(${index})`, checker.getTypeOfSymbol(parameter))),
      ...describe(`${prefix}()`, checker.getReturnTypeOfSignature(signature)),
    ];
    const tag = this.#tagOf(type);
    const lines = [
      ...type.getCallSignatures().flatMap((signature) => signatureLines('', signature)),
      ...type.getConstructSignatures().flatMap((signature) => signatureLines(' new', signature)),
      ...type.getIndexInfos().flatMap(({ valueType }) => describe('.*', valueType)),
      ...this.#membersOf(type).flatMap((member) => {
        const suffix = `${tag}.${member.name}${member.flags & SymbolFlags.Optional ? '?' : ''}`;
        return describe(suffix, checker.getTypeOfSymbol(member)).filter((line) => !line.endsWith('?: undefined'));
      }),
    ];
    return lines.length > 0 ? lines : [`${path}: {}`];
  }

  /** Tells the members of a union apart, as `<task.ended>` does. */
  #tagOf(type: Type): string {
    const member = type.getProperty('type');
    const value = member && this.#checker.getTypeOfSymbol(member);
    return value?.isStringLiteralType() ? `<${value.value}>` : '';
  }

  #membersOf(type: Type): TypeSymbol[] {
    return type.getProperties().filter((member) => !isBuiltIn(member) && !isPrivate(member));
  }

  /** Types are compared by their structure, because a schema gives a new copy of a type wherever it is used. */
  #nameOf(type: Type): string | undefined {
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection | TypeFlags.Union))) return undefined;
    const keys = this.#keysOf(type);
    return this.#namedTypes.find(
      (named) =>
        named.keys === keys &&
        this.#checker.isTypeAssignableTo(named.type, type) &&
        this.#checker.isTypeAssignableTo(type, named.type),
    )?.name;
  }

  #keysOf(type: Type): string {
    if (type.isUnionType()) return `union of ${type.getTypes().length}`;
    return type
      .getProperties()
      .map(({ name }) => name)
      .toSorted()
      .join();
  }
}

/** Whether the language or Node declares it. */
function isBuiltIn({ declarations }: TypeSymbol): boolean {
  return declarations.some(({ path }) => /\/lib\.[\w.]+\.d\.ts$|\/@types\/node\//.test(path));
}

function isPrivate({ name, flags, valueDeclaration }: TypeSymbol): boolean {
  if (name.includes('#') || flags & SymbolFlags.Prototype) return true;
  const declaration = valueDeclaration?.resolve();
  return Boolean(
    declaration && 'modifierFlags' in declaration && Number(declaration.modifierFlags) & ModifierFlags.Private,
  );
}
