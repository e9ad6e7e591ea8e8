-- Opens a model's report in the browser.
local M = {}

---@param client_id integer
---@param uri string
---@param model string
function M.open(client_id, uri, model)
  local client = assert(vim.lsp.get_client_by_id(client_id))
  client:request("avior/report", { textDocument = { uri = uri }, model = model }, function(err, page)
    if not page then
      return vim.notify("Avior: " .. (err and err.message or "no such model"), vim.log.levels.WARN)
    end
    local path = vim.fn.tempname() .. ".html"
    vim.fn.writefile(vim.split(page, "\n"), path)
    vim.ui.open(path)
  end)
end

return M
