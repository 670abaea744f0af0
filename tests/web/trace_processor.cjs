// Runs the WebAssembly build of Perfetto's trace processor: `node trace_processor.cjs UI_FOLDER`.
// Its RPC requests come from standard input, and its replies go to standard output.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const folder = process.argv[2];

/** The engine expects a web worker, which fetches its WebAssembly with a blocking request. */
class FileRequest {
  name = "";
  /** @type {Buffer | undefined} */
  response;

  /** @param {string} _method @param {string} name */
  open(_method, name) {
    this.name = name;
  }

  send() {
    this.response = fs.readFileSync(path.join(folder, this.name));
  }
}

/** @type {vm.Context} */
const worker = {
  console: new console.Console(process.stderr),
  location: { href: "http://localhost/" },
  WorkerGlobalScope: Object,
  XMLHttpRequest: FileRequest,
  crypto,
  performance,
  TextDecoder,
  Uint8Array,
  URL,
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

/** @type {{postMessage: (reply: Uint8Array) => unknown, onmessage?: (event: {data: Uint8Array}) => void}} */
const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setImmediate(() => port.onmessage?.({ data: fs.readFileSync(0) }));
