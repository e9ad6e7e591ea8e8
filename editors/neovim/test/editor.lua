-- Drives the plugin in real Neovim: `nvim --clean -n --headless -l test/editor.lua`, from the
-- plugin's folder, with the parser built and the program in $AVIOR.

vim.opt.runtimepath:prepend(vim.fn.getcwd())
local repository = vim.fn.getcwd() .. "/../../"

-- The open folder has an `avior` of its own, which the PATH offers before the installed one.
local folder, installed = vim.fn.tempname(), vim.fn.tempname()
vim.fn.mkdir(folder)
vim.fn.mkdir(installed)
vim.fn.writefile({ "#!/bin/sh", "exit 1" }, folder .. "/avior")
vim.fn.setfperm(folder .. "/avior", "rwx------")
assert(vim.uv.fs_symlink(vim.fs.abspath(assert(vim.env.AVIOR, "set AVIOR")), installed .. "/avior"))
vim.env.PATH = ".::" .. installed .. ":" .. vim.env.PATH
vim.fn.chdir(folder)
vim.cmd("runtime! ftdetect/avior.lua plugin/avior.lua")

local function await(what, condition)
  assert(vim.wait(60000, condition, 10), what .. ": " .. vim.inspect(vim.diagnostic.get(0)))
end

--- Each diagnostic as `line severity rule`.
local function expect(summary)
  await("expected '" .. summary .. "'", function()
    local found = vim.tbl_map(function(d)
      return ("%d %s %s"):format(d.lnum + 1, vim.diagnostic.severity[d.severity], d.code)
    end, vim.diagnostic.get(0))
    return table.concat(found, ", ") == summary
  end)
end

local function change(command)
  vim.o.undolevels = vim.o.undolevels -- Ends the undo block, as a pause in typing would.
  vim.cmd(command)
end

local path = vim.fn.tempname() .. " modèle.avior"
vim.fn.writefile({
  "model pool(x: i8(0.5, 0)[1, 8, 8, 4]) {",
  "    let größe = max_pool2d(x, size: [2, 2]);",
  "    größe",
  "}",
}, path)
vim.cmd.edit(vim.fn.fnameescape(path))
assert(vim.bo.filetype == "avior")
await("a hint with the placement", function()
  local hint = vim.lsp.inlay_hint.get({ bufnr = 0 })[1]
  return hint and hint.inlay_hint.label == "[1, 7, 7, 4] · NPU · 100.0%"
end)

change("1s/i8(0.5, 0)/f32/")
expect("2 WARN npu-element-type")
vim.cmd.undo()
expect("")

change("2s/\\[2, 2\\]/[20, 2]/")
expect("2 ERROR window-too-large")
assert(vim.diagnostic.get(0)[1].col == #"    let größe = max_pool2d(x, size: ")
assert(vim.diagnostic.get(0)[1].user_data.lsp.codeDescription.href:find("window-too-large.md", 1, true))
vim.api.nvim_win_set_cursor(0, { 2, 0 })
vim.lsp.buf.code_action({ apply = true })
expect("")
assert(vim.fn.getline(2):find("size: [8, 2]", 1, true), vim.fn.getline(2))

local opened
vim.ui.open = function(page)
  opened = table.concat(vim.fn.readfile(page))
end
local client = vim.lsp.get_clients({ name = "avior" })[1]
local lenses = client:request_sync("textDocument/codeLens", { textDocument = vim.lsp.util.make_text_document_params() }, 60000)
client:exec_cmd(lenses.result[1].command)
await("the report", function()
  return opened and opened:find("größe", 1, true)
end)

vim.ui.select = function(choices, _, on_choice)
  on_choice(vim.iter(choices):find(function(choice)
    return choice.name == "nuvoton-m55m1"
  end))
end
vim.cmd.AviorTarget()
await("the board, saved in the file", function()
  return vim.fn.readfile(path)[1] == 'target "nuvoton-m55m1";'
end)
change("1d")

change("1s/^/#[budget(sram: 1 B)] /")
expect("2 ERROR over-budget")
vim.api.nvim_win_set_cursor(0, { 1, 0 })
vim.lsp.buf.code_action({ apply = true })
expect("")

vim.treesitter.get_parser():parse(true)
local captures = vim.treesitter.get_captures_at_pos(0, 1, #"    let größe = m")
assert(captures[#captures].capture == "function.call", vim.inspect(captures))

--- Opens a new file in the open folder.
local function start(name, lines)
  vim.fn.writefile(lines, name)
  vim.cmd("hide edit " .. name)
end

--- Waits for a hint or a lens on the screen that matches `pattern`.
local function await_figure(pattern)
  await("a hint or lens like '" .. pattern .. "'", function()
    local hints = vim.tbl_map(function(hint)
      return hint.inlay_hint.label
    end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
    local titles = vim.tbl_map(function(found)
      return found.lens.command.title
    end, vim.lsp.codelens.get({ bufnr = 0 }))
    return table.concat(vim.list_extend(hints, titles), "\n"):find(pattern)
  end)
end

local function run(...)
  local result = vim.system({ vim.env.AVIOR, ... }):wait()
  assert(result.code == 0, result.stderr)
end

--- The words that Neovim's own completion offers at the end of `text` on line 1, the first on top.
local function completions(text)
  local _, column = vim.fn.getline(1):find(text, 1, true)
  local at = { textDocument = vim.lsp.util.make_text_document_params(), position = { line = 0, character = column } }
  local result = vim.lsp.buf_request_sync(0, "textDocument/completion", at, 60000)
  local matches = vim.lsp.completion._lsp_to_complete_items(select(2, next(result)).result or {}, text:match("%a*$"))
  return vim.tbl_map(function(match)
    return match.abbr
  end, matches)
end

-- The lens names the board's memory and an Ethos-U85, and has no figures for a broken model or target.
local pool = "model m(x: i8(0.5, 0)[1, 8, 8, 4]) { max_pool2d(x, size: 2) }"
start("lens.avior", { 'target "alif-ensemble-u85";', pool })
await_figure("on ethos%-u85%-256 %(alif%-ensemble%-u85%) · SRAM .- of the board's 4")
change("2s/(x,/(y,/")
await_figure("no figures until the errors are fixed")
change("1s/u85/nonsense/")
await_figure("no figures until the target is fixed")

-- A used file has the hints and the errors of its caller.
vim.fn.writefile({ 'use "parts.avior";', "model user(x: i8(0.5, 0)[1, 8, 8, 4]) { pool(x) }" }, "user.avior")
vim.fn.writefile({}, "avior.toml")
start("parts.avior", { "fn pool(x) {", "    max_pool2d(x, size: 2)", "}" })
await_figure("NPU.* in user")
change("2s/2)/20)/")
expect("2 ERROR window-too-large")

start("dense.avior", { "model m(x: i8(0.5, 0)[1, 23, 23, 16]) { dense(x, placeholder(x.element[10, 9216]), out: x.element) }" })
expect("1 ERROR shape-mismatch")
assert(vim.diagnostic.get(0)[1].message:find("[units, 8464]", 1, true))
change("1s/9216/16/")
expect("1 WARN regrouped-rows")

start("typing.avior", { 'use "par"; model m(x: i8(0.)[4]) { conv2d(x, x, pad) }' })
await("the file's errors", function()
  return #vim.diagnostic.get(0) > 0
end)
assert(vim.deep_equal(completions('"par'), { "parts.avior" }), vim.inspect(completions('"par')))
assert(completions("x, pad")[1] == "padding", vim.inspect(completions("x, pad")))
assert(#completions("i8(0.") == 0)
local said
vim.lsp.handlers["window/showMessage"] = function(_, params)
  said = params.message
end
vim.lsp.buf.format({ timeout_ms = 60000 })
await("why formatting did nothing", function()
  return said and said:find("line 1 has a syntax error")
end)
change('1s/"par"/"parts.avior"/')
vim.api.nvim_win_set_cursor(0, { 1, #'use "pa' })
vim.lsp.buf.definition()
await("the used file", function()
  return vim.fn.expand("%:t") == "parts.avior"
end)

-- What the program imports or quantizes has its figures.
for _, source in ipairs({ "tests/frozen/tosa/network.tosa", "fuzz/seeds/qdq.onnx" }) do
  local text = vim.fs.basename(source) .. ".avior"
  run("import", repository .. source, "-o", text)
  vim.cmd("hide edit " .. text)
  await_figure("NPU · [%d.]+%%")
end
local float = repository .. "examples/float/"
run("quantize", float .. "digits.tflite", "--calibration", float .. "pixels.npy", "--scale=1/16", "--activations=i8", "-o", "digits.avior")
vim.cmd("hide edit digits.avior")
await_figure("%d%% of the quantization error")

vim.cmd("checkhealth avior")
await("a healthy check", function()
  local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\n")
  return text:find("OK avior %d") and text:find("parser is built")
end)
print("Neovim: all steps passed\n")
