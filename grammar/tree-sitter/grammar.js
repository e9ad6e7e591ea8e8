// For editors. `../avior.lalrpop` defines the language; CI checks that both accept the same examples.
/* global grammar, alias, choice, field, optional, prec, repeat, reserved, seq, token */

const commas = (item) => seq(repeat(seq(item, ",")), optional(item));
const LEVELS = ["||", "&&", choice("==", "!=", "<", "<=", ">", ">="), choice("+", "-"), choice("*", "/", "%")];
const UNARY = LEVELS.length + 1;
const POSTFIX = UNARY + 1;

module.exports = grammar({
  name: "avior",
  extras: ($) => [/[\s\u00a0\ufeff]/, $.comment],
  word: ($) => $.name,
  // After a `.` even these are names.
  reserved: {
    keywords: () => ["const", "else", "false", "fn", "for", "if", "in", "let", "true", "use"],
    none: () => [],
  },

  rules: {
    file: ($) => repeat(seq(repeat($.annotation), choice($.version, $.target, $.use, $.weights, $.const, $.function))),
    version: ($) => seq("version", $.integer, ";"),
    target: ($) => seq("target", $.text, ";"),
    use: ($) => seq("use", $.text, ";"),
    weights: ($) => seq("weights", $.name, "=", $.text, ";"),
    const: ($) => seq("const", $.name, "=", $._expression, ";"),
    function: ($) => seq(choice("fn", "model"), field("name", $.name), "(", commas($.parameter), ")", $.block),
    parameter: ($) => seq(field("name", $.name), optional(seq(":", $._expression))),

    annotation: ($) =>
      seq("#", "[", field("name", $.name), optional(seq("(", commas(choice($.argument, alias($._measure, $.argument))), ")")), "]"),
    _measure: ($) => seq(field("name", $.name), ":", choice($.integer, $.float), $.name),

    block: ($) => seq("{", repeat($.let), optional($._expression), "}"),
    let: ($) => seq(repeat($.annotation), "let", $._pattern, "=", $._expression, ";"),
    _pattern: ($) => choice($.name, seq("(", commas($.name), ")")),

    _expression: ($) =>
      choice($.name, $.integer, $.float, $.text, "true", "false", $.list, $.tuple, $.call, $.field, $.index, $.unary, $.binary, $.if, $.for),
    list: ($) => seq("[", commas($._expression), "]"),
    tuple: ($) => seq("(", $._expression, optional(seq(",", commas($._expression))), ")"),
    call: ($) => seq(field("callee", $.name), "(", commas($.argument), ")"),
    argument: ($) => seq(optional(seq(field("name", $.name), ":")), $._expression),
    field: ($) =>
      prec(POSTFIX, seq($._expression, choice(seq(".", field("name", choice(reserved("none", $.name), $.text))), field("name", $.position)))),
    index: ($) => prec(POSTFIX, seq($._expression, "[", commas($._expression), "]")),
    unary: ($) => prec(UNARY, seq(choice("-", "!"), $._expression)),
    binary: ($) =>
      choice(...LEVELS.map((signs, level) => prec.left(level + 1, seq($._expression, signs, $._expression)))),
    if: ($) => seq("if", $._expression, $.block, "else", choice($.block, $.if)),
    for: ($) =>
      seq("for", $._pattern, "in", $._expression, optional(seq("..", $._expression)), "from", $._pattern, "=", $._expression, $.block),

    name: () => /[_\p{XID_Start}]\p{XID_Continue}*/,
    integer: () => /[0-9][0-9_]*/,
    float: () => /[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)/,
    position: () => /\.[0-9]+/,
    text: () => /"([^"\\\r\n]|\\[^\r\n])*"/,
    comment: () => token(seq("//", /[^\r\n]*/)),
  },
});
