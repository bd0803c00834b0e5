// Starts `autofix lsp` and tells it which interpreter the user has selected. The server does all the rest.
const { execFile } = require("node:child_process");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const HAS_AUTOFIX = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('autofix.kinds'))";
const NO_SERVER =
  "autofix was not found. Install torch-autofix in the selected interpreter, put autofix on PATH, " +
  "or set autofix.serverCommand.";

let home; // The server starts here. In the workspace, `python -m` would import the user's files.
let output;
let starting = Promise.resolve(undefined); // Resolves to the client, or to undefined if there is no server.

async function pythonEnvironments() {
  try {
    return (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  } catch (error) {
    output.appendLine(`The Python extension did not start: ${error}`);
    return undefined;
  }
}

async function interpreter(resource) {
  const environments = await pythonEnvironments();
  const active = environments?.getActiveEnvironmentPath(resource);
  const selected = active && (await environments.resolveEnvironment(active))?.executable.uri?.fsPath;
  const setting = vscode.workspace.getConfiguration("autofix", resource).get("python");
  return selected || located(setting, resource);
}

function located(program, resource) {
  if (typeof program !== "string" || path.basename(program) === program) return program;
  const folder = (resource && vscode.workspace.getWorkspaceFolder(resource)) ?? vscode.workspace.workspaceFolders?.[0];
  const expanded = program.replace(/^~(?=[\\/])/, () => os.homedir());
  return folder ? path.resolve(folder.uri.fsPath, expanded) : expanded;
}

function succeeds(program, args) {
  return new Promise((resolve) => {
    execFile(program, args, { cwd: home, timeout: 30_000 }, (error) => {
      if (error) output.appendLine(error.message);
      resolve(!error);
    });
  });
}

async function serverCommand() {
  const [program, ...args] = vscode.workspace.getConfiguration("autofix").get("serverCommand");
  if (program) return [located(program), ...args];
  const python = await interpreter(vscode.window.activeTextEditor?.document.uri);
  if (python && (await succeeds(python, ["-c", HAS_AUTOFIX]))) return [python, "-m", "autofix", "lsp"];
  return (await succeeds("autofix", ["--version"])) ? ["autofix", "lsp"] : undefined;
}

async function settingsWithInterpreter(params, token, next) {
  const answers = await next(params, token);
  const resources = params.items.map((item) => item.scopeUri && vscode.Uri.parse(item.scopeUri));
  return Promise.all(answers.map(async (answer, index) => ({ ...answer, python: await interpreter(resources[index]) })));
}

async function start() {
  const [command, ...args] = (await serverCommand()) ?? [];
  if (!command) {
    output.appendLine(NO_SERVER);
    return undefined;
  }
  const client = new LanguageClient(
    "autofix",
    { command, args, options: { cwd: home } },
    {
      documentSelector: [{ scheme: "file", language: "python" }],
      outputChannel: output,
      middleware: { workspace: { configuration: settingsWithInterpreter } },
    },
  );
  await client.start();
  return client;
}

async function stop(client) {
  if (client?.isRunning()) await client.stop().catch((error) => output.appendLine(`${error}`));
}

// Starts are queued, so that two servers never register the same commands.
function ensureServer({ restart = false } = {}) {
  starting = starting
    .then(async (client) => {
      if (client?.isRunning() && !restart) return client;
      await stop(client);
      return start();
    })
    .catch((error) => output.appendLine(`The server did not start: ${error}`));
  return starting;
}

async function run(resource) {
  const script = resource instanceof vscode.Uri ? resource : vscode.window.activeTextEditor?.document.uri;
  if (!script) return vscode.window.showErrorMessage("autofix: open the script first.");
  if (!(await ensureServer())) return vscode.window.showErrorMessage(NO_SERVER);
  return vscode.commands.executeCommand("autofix.diagnose", script.toString());
}

exports.activate = async (context) => {
  home = context.extensionPath;
  output = vscode.window.createOutputChannel("autofix");
  context.subscriptions.push(
    output,
    vscode.commands.registerCommand("autofix.run", run),
    vscode.commands.registerCommand("autofix.stop", async () => {
      if ((await starting)?.isRunning()) await vscode.commands.executeCommand("autofix.cancel");
    }),
    vscode.commands.registerCommand("autofix.restart", () => ensureServer({ restart: true })),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("autofix.serverCommand")) ensureServer({ restart: true });
      else if (event.affectsConfiguration("autofix.python")) ensureServer();
    }),
  );
  ensureServer();
  // A running server asks for the interpreter before each run, so a new choice needs no restart.
  const listener = (await pythonEnvironments())?.onDidChangeActiveEnvironmentPath(() => ensureServer());
  if (listener) context.subscriptions.push(listener);
};

exports.deactivate = async () => stop(await starting);
