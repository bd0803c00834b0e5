-- What a user does in Neovim: run, look at the diagnostic, take the fix, save. Prints what was on show.
local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 50), "never came: " .. what)
end

wait_for("the server", function() return vim.fn.exists(":Autofix") == 2 end)
vim.api.nvim_buf_set_lines(0, 0, 0, false, { "# not saved yet" })
vim.cmd("Autofix")
wait_for("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)

local found = vim.diagnostic.get(0)[1]
local marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, 0 })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
wait_for("the repair", function() return #vim.diagnostic.get(0) == 0 end)
vim.cmd("silent write")
io.stdout:write(vim.json.encode({ code = found.code, marked = marked }))
