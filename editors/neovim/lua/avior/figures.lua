-- Turns on the hints and the lens, which Neovim leaves off by default.
local M = {}

---@param buffer integer
function M.show(buffer)
  vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  if vim.lsp.codelens.enable then
    return vim.lsp.codelens.enable(true, { bufnr = buffer })
  end
  -- Neovim 0.11 must be asked each time.
  vim.api.nvim_create_autocmd({ "LspAttach", "TextChanged", "InsertLeave" }, {
    group = vim.api.nvim_create_augroup("avior.lens." .. buffer, {}),
    buffer = buffer,
    callback = function()
      vim.lsp.codelens.refresh({ bufnr = buffer })
    end,
  })
end

return M
