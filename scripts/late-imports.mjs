/**
 * An esbuild plugin that fails a split build in which `import()` names a CommonJS module. esbuild gives such a chunk only a default
 * export, so `const { name } = await import(…)` passes the type check and is undefined in the bundle alone.
 */
export const checkLateImports = {
  name: 'check-late-imports',
  setup({ initialOptions, onEnd }) {
    initialOptions.metafile = true;
    onEnd(({ metafile }) => {
      const { inputs = {}, outputs = {} } = metafile ?? {};
      const chunks = new Map(Object.values(outputs).map((output) => [output.entryPoint, output]));
      const isCommonJs = (path) => inputs[path]?.format === 'cjs';
      // The names of `export * from 'commonjs'` are lost in the same way.
      const losesNames = (path) =>
        isCommonJs(path) ||
        (chunks.get(path)?.exports.every((name) => name === 'default') &&
          inputs[path].imports.some((inner) => isCommonJs(inner.path)));
      const errors = Object.entries(inputs).flatMap(([importer, { imports }]) =>
        imports
          .filter(({ kind, external, path }) => kind === 'dynamic-import' && !external && losesNames(path))
          .map(({ original, path }) => ({
            text:
              `${importer} has import('${original ?? path}'), which is CommonJS and so has no named exports in the bundle. ` +
              'Import its names statically in a module of their own, and load that module late.',
          })),
      );
      return { errors };
    });
  },
};
