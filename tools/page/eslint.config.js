// Paths are from the repository's root, where make runs ESLint.
import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      "eqeqeq": "error",
      "max-lines": ["error", 400],
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Other people's text stays text: use dom.js." }))],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["tools/**"], languageOptions: { globals: globals.node } },
];
