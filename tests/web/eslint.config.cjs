const js = require("@eslint/js");
const globals = require("globals");

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

module.exports = [
  js.configs.recommended,
  { rules: { "eqeqeq": "error", "prefer-const": "error", "no-eval": "error" } },
  {
    files: ["internal/render/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Names must stay text." }))],
    },
  },
  { files: ["tests/web/*.cjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
