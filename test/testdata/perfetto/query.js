// Loads a trace into Perfetto's trace processor, as its UI does, and runs SQL.
//
//   node query.js UI_DIRECTORY TRACE QUERY...
//
// Prints a JSON array with, for each query, the strings among its cells.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [ui, trace, ...queries] = process.argv.slice(2);

function varint(n) {
  return n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)];
}

function nested(field, bytes) {
  return Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes]);
}

// Returns the length-delimited fields of that number, in a message without fixed-size ones.
function fields(message, wanted) {
  let at = 0;
  const next = () => {
    const byte = message[at++];
    return byte < 128 ? byte : (byte & 127) + 128 * next();
  };
  const found = [];
  while (at < message.length) {
    const tag = next();
    const value = next();
    if (tag % 8 === 2) {
      if (tag >>> 3 === wanted) found.push(message.subarray(at, at + value));
      at += value;
    }
  }
  return found;
}

const under = (message, ...numbers) => numbers.reduce((all, n) => all.flatMap((m) => fields(m, n)), [message]);

// The numbers are those of trace_processor.proto.
const APPEND = 1, FINALIZE = 2, QUERY = 3;
const appendData = 101, queryArgs = 103, appendResult = 201, queryResult = 203, error = 2, batch = 3, strings = 5;

function run(engine) {
  let replies;
  const port = { postMessage: (data) => replies.push(data) };
  engine.onmessage({ data: port });
  const ask = (method, args) => {
    replies = [];
    port.onmessage({ data: nested(1, Buffer.concat([Buffer.from([2 * 8, method]), args])) });
    const reply = Buffer.concat(replies);
    for (const result of [appendResult, queryResult]) {
      const text = under(reply, 1, result, error).join("");
      if (text) throw new Error(text);
    }
    return reply;
  };
  ask(APPEND, nested(appendData, fs.readFileSync(trace)));
  ask(FINALIZE, Buffer.alloc(0));
  const answer = (sql) => under(ask(QUERY, nested(queryArgs, nested(1, Buffer.from(sql)))), 1, queryResult, batch, strings);
  process.stdout.write(JSON.stringify(queries.map((sql) => answer(sql).join("").split("\0").slice(0, -1))));
}

// The engine expects to be a web worker, which asks for its module.
Object.assign(globalThis, { self: globalThis, location: { href: "" }, importScripts() {} });
globalThis.XMLHttpRequest = class {
  open() {}
  send() {
    this.response = fs.readFileSync(path.join(ui, "trace_processor.wasm"));
  }
};
console.log = console.error;
vm.runInThisContext(fs.readFileSync(path.join(ui, "engine_bundle.js"), "utf8"));
setImmediate(run, globalThis); // by when the engine has started
