-- `:AviorTarget`: chooses the NPU or the board, where the build reads it.
local M = {}

---@param client vim.lsp.Client
---@param edit lsp.WorkspaceEdit
local function apply(client, edit)
  local buffers = vim.tbl_map(vim.uri_to_bufnr, vim.tbl_keys(edit.changes))
  for _, buffer in ipairs(buffers) do
    -- The server reads project files from the disk, so its edit fits only the saved text.
    if vim.bo[buffer].modified and vim.bo[buffer].filetype ~= "avior" then
      return vim.notify("Avior: the project's settings have unsaved changes", vim.log.levels.WARN)
    end
  end
  vim.lsp.util.apply_workspace_edit(edit, client.offset_encoding)
  for _, buffer in ipairs(buffers) do
    vim.api.nvim_buf_call(buffer, function()
      vim.cmd("silent update")
    end)
  end
end

function M.pick()
  local client = assert(vim.lsp.get_clients({ name = "avior", bufnr = 0 })[1], "Avior's server is not running")
  client:request("avior/targets", { textDocument = vim.lsp.util.make_text_document_params() }, function(err, targets)
    if not targets or #targets.choices == 0 then
      return vim.notify("Avior: " .. (err and err.message or targets.description), vim.log.levels.WARN)
    end
    local function describe(choice)
      local npu = choice.npu ~= choice.name and (" (" .. choice.npu .. ")") or ""
      return choice.name .. npu .. (choice.name == targets.current and ", current" or "")
    end
    vim.ui.select(targets.choices, { prompt = "Compile for", format_item = describe }, function(choice)
      if choice then
        apply(client, choice.edit)
      end
    end)
  end)
end

return M
