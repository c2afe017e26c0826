import js from "@eslint/js";

export default [
  js.configs.recommended,
  // TypeScript checks names, and knows Node's globals.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
];
