// CommonJS, because only `require` follows the NODE_PATH that .ci/lint/dashboard.sh sets.
const js = require("@eslint/js");
const globals = require("globals");

const parsesMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

module.exports = [
  js.configs.recommended,
  {
    files: ["assets/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...parsesMarkup.map((property) => ({ property, message: "Build elements with h(), so that text stays text." })),
      ],
    },
  },
];
