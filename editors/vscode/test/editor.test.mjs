// Drives the packaged extension in real VS Code (code-server) through Chromium.
// Needs `code-server` and `chromium` on the PATH, `avior.vsix`, and the program in $AVIOR.
// The tests share one window, but no files: `--test-name-pattern` can run any alone.

import "./report.mjs";
import "./target.mjs";
import "./freshness.mjs";
import "./messages.mjs";
import "./imports.mjs";
import "./program.mjs";
