// Stands in for the program in $AVIOR, and makes one answer late: the report of the model `late` is
// held back until another report has passed. The file $AVIOR_HELD appears while it waits.

import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";

const program = spawn(process.env.AVIOR, process.argv.slice(2), { stdio: ["inherit", "pipe", "inherit"] });
program.on("close", (status) => (process.exitCode = status));
let [unread, held] = [Buffer.alloc(0), []];

function pass(message) {
  if (message.includes("<h1>late</h1>")) {
    held.push(message);
    return writeFileSync(process.env.AVIOR_HELD, "");
  }
  process.stdout.write(Buffer.concat([message, ...(message.includes("<h1>") ? held.splice(0) : [])]));
}

program.stdout.on("data", (bytes) => {
  unread = Buffer.concat([unread, bytes]);
  for (let header; (header = /^Content-Length: (\d+)\r\n\r\n/.exec(unread.toString("latin1", 0, 40))); ) {
    const end = header[0].length + Number(header[1]);
    if (unread.length < end) break;
    pass(unread.subarray(0, end));
    unread = unread.subarray(end);
  }
});
