-- Drives the plugin in real Neovim: `nvim --clean -n --headless -l test/editor.lua`, from the
-- plugin's folder, with the parser built and the program in $AVIOR.

vim.opt.runtimepath:prepend(vim.fn.getcwd())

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

vim.cmd("checkhealth avior")
await("a healthy check", function()
  local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\n")
  return text:find("OK avior %d") and text:find("parser is built")
end)
print("Neovim: all steps passed\n")
