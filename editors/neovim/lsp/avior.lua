-- A bare name could find a program in the open folder: Windows looks there first, and so does a
-- PATH with a relative or empty entry.
---@return string
local function program()
  local is_windows = vim.fn.has("win32") == 1
  local name = is_windows and "avior.exe" or "avior"
  for folder in vim.gsplit(vim.env.PATH or "", is_windows and ";" or ":") do
    local path = vim.fs.joinpath(folder, name)
    if vim.fn.isabsolutepath(folder) == 1 and vim.fn.executable(path) == 1 then
      return path
    end
  end
  return vim.fs.joinpath(vim.uv.os_homedir(), ".cargo", "bin", name)
end

---@type vim.lsp.Config
return {
  cmd = { program(), "lsp" },
  filetypes = { "avior" },
  root_markers = { "avior.toml", "Cargo.toml", ".git" },
  ---@param params lsp.InitializeParams
  before_init = function(params)
    -- Neovim 0.11 pulls diagnostics only after an edit, and would miss a blown budget or a changed
    -- weights file. Without this capability the server pushes them.
    params.capabilities.textDocument.diagnostic = nil
    -- Neovim keeps the link to a rule's page in a diagnostic's `user_data`, but does not ask for it.
    params.capabilities.textDocument.publishDiagnostics.codeDescriptionSupport = true
  end,
  commands = {
    ---@param command lsp.Command
    ---@param context { client_id: integer }
    ["avior.showReport"] = function(command, context)
      require("avior.report").open(context.client_id, command.arguments[1], command.arguments[2])
    end,
  },
}
