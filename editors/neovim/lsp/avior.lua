---@type vim.lsp.Config
return {
  cmd = { "avior", "lsp" },
  filetypes = { "avior" },
  root_markers = { "avior.toml", "Cargo.toml", ".git" },
  ---@param params lsp.InitializeParams
  before_init = function(params)
    -- Neovim 0.11 pulls diagnostics only after an edit, and would miss a blown budget or a changed
    -- weights file. Without this capability the server pushes them.
    params.capabilities.textDocument.diagnostic = nil
  end,
  commands = {
    ---@param command lsp.Command
    ---@param context { client_id: integer }
    ["avior.showReport"] = function(command, context)
      require("avior.report").open(context.client_id, command.arguments[1], command.arguments[2])
    end,
  },
}
