vim.bo.commentstring = "// %s"
vim.bo.comments = ":///,://"
vim.bo.expandtab = true
vim.bo.shiftwidth = 4
vim.b.undo_ftplugin = "setlocal commentstring< comments< expandtab< shiftwidth<"

-- Without the parser, the server's semantic tokens colour the text.
pcall(vim.treesitter.start)

if vim.g.avior_figures ~= false then
  require("avior.figures").show(vim.api.nvim_get_current_buf())
end

vim.api.nvim_buf_create_user_command(0, "AviorTarget", function()
  require("avior.target").pick()
end, { desc = "Choose the NPU or the board" })
