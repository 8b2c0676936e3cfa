const MESSAGE =
  'This handler never looks at the error, so it would hide a bug. Catch only the failure that is expected, as with `fallBackTo`.';

const isBlind = (handler) => handler?.type.endsWith('FunctionExpression') && handler.params.length === 0;

/** An oxlint plugin with the project's own rules. */
export default {
  meta: { name: 'myco' },
  rules: {
    'no-blind-catch': {
      create: (context) => ({
        CatchClause(node) {
          if (!node.param) context.report({ node, message: MESSAGE });
        },
        CallExpression({ callee, arguments: [first, second] }) {
          const method = callee.property?.name;
          const handler = method === 'catch' ? first : method === 'then' ? second : undefined;
          if (isBlind(handler) || handler?.name === 'messageOf') context.report({ node: handler, message: MESSAGE });
        },
      }),
    },
  },
};
