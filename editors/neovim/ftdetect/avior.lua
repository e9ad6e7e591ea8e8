vim.filetype.add({ extension = { avior = "avior" } })
