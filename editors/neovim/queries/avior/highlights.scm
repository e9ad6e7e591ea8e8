(name) @variable
(comment) @comment
(text) @string
(integer) @number
(float) @number.float
["true" "false"] @boolean

["const" "let" "model" "target" "version" "weights"] @keyword
"fn" @keyword.function
"use" @keyword.import
["if" "else"] @keyword.conditional
["for" "in" "from"] @keyword.repeat

["+" "-" "*" "/" "%" "!" "=" "==" "!=" "<" "<=" ">" ">=" "&&" "||" ".."] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," ";" ":" "."] @punctuation.delimiter

(function name: (name) @function)
(parameter name: (name) @variable.parameter)
(argument name: (name) @variable.parameter)
(call callee: (name) @function.call)
(field name: [(name) (position)] @property)
(annotation name: (name) @attribute)

((name) @type.builtin
  (#any-of? @type.builtin "bool" "i8" "u8" "i16" "i32" "u32" "i64" "u64" "f16" "f32"))
