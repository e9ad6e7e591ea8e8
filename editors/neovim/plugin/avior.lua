vim.lsp.enable("avior")
