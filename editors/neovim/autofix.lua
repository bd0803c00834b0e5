-- For Neovim 0.11 or newer. Save this as lsp/autofix.lua in your configuration folder, and call vim.lsp.enable("autofix").
return {
  cmd = { "autofix", "lsp" },
  filetypes = { "python" },
  root_markers = { "pyproject.toml", ".git" },
  on_attach = function(client, buffer)
    vim.api.nvim_buf_create_user_command(buffer, "Autofix", function()
      client:exec_cmd({ title = "Run and diagnose", command = "autofix.diagnose", arguments = { vim.uri_from_bufnr(buffer) } })
    end, { desc = "Run this script and diagnose it" })
    vim.api.nvim_buf_create_user_command(buffer, "AutofixStop", function()
      client:exec_cmd({ title = "Stop diagnosing", command = "autofix.cancel" })
    end, { desc = "Stop every run of autofix" })
  end,
}
