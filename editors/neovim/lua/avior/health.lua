-- `:checkhealth avior`
local M = {}

function M.check()
  vim.health.start("avior")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Neovim 0.11 or later is needed")
  end
  local program = vim.lsp.config.avior.cmd[1]
  if vim.fn.executable(program) == 1 then
    vim.health.ok(vim.trim(vim.system({ program, "--version" }):wait().stdout))
  else
    vim.health.error(("cannot run `%s`"):format(program), {
      "Run `cargo install --path .` in Avior's source folder,",
      "or name it: vim.lsp.config('avior', { cmd = { '/path/to/avior', 'lsp' } })",
    })
  end
  if vim.treesitter.language.add("avior") then
    vim.health.ok("the tree-sitter parser is built")
  else
    vim.health.warn("no tree-sitter parser, so only the server colours the text", "docs/editors.md says how to build it")
  end
end

return M
