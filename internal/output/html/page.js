
"use strict";

// Text from the trace enters the page through el() alone, as text nodes.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const length = Math.max(data.length, 1);
let query = "";

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".").filter(Boolean);
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  node.append(...children.flat().filter(child => child !== null));
  return node;
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

const link = (id, ...children) => Object.assign(el("a", ...children), { href: "#" + id });
const sum = (rows, of = n => n) => rows.reduce((total, row) => total + of(row), 0);
const most = (rows, of = n => n) => rows.reduce((best, row) => Math.max(best, of(row)), 0);
const percent = share => (100 * share).toFixed(3) + "%";

// Numbers.

const digits = new Intl.NumberFormat("en-US");
const count = n => digits.format(n);
const counted = (n, one, many = one + "s") => `${count(n)} ${n === 1 ? one : many}`;

function scaled(n, units) {
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
  return `${n >= 999.5 ? count(Math.round(n)) : +n.toPrecision(3)} ${units[unit]}`;
}

const span = ns => scaled(ns, ["ns", "µs", "ms", "s"]);
const size = bytes => bytes ? scaled(bytes, ["B", "kB", "MB", "GB", "TB"]) : "–";
const moment = ns => (ns / 1e9).toFixed(length < 1e8 ? 6 : 3) + " s";

// The time axis has a tick at each multiple of a round step.
function roundStep(ticks) {
  const power = 10 ** Math.floor(Math.log10(length / ticks));
  return power * [1, 2, 5, 10].find(n => n * power >= length / ticks);
}

function axis(step) {
  const ticks = [];
  for (let at = 0; at < length - step * 0.55; at += step) ticks.push(styled(el("span", at ? span(at) : "0"), { left: percent(at / length) }));
  return el("div.axis", ticks);
}

// Search.

const has = text => text.toLowerCase().includes(query);

function marked(text) {
  const lower = text.toLowerCase(), at = query && lower.length === text.length ? lower.indexOf(query) : -1;
  if (at < 0) return [text];
  return [text.slice(0, at), el("mark", text.slice(at, at + query.length)), text.slice(at + query.length)];
}

// Sections and tables.

const redraws = [];

function section(id, title, about, ...controls) {
  const node = el("section", el("div.head", el("h2", title), el("p", about), controls));
  node.id = id;
  document.querySelector("main").append(node);
  return node;
}

function checkbox(text, checked) {
  const input = Object.assign(el("input"), { type: "checkbox", checked });
  return Object.assign(el("label", input, text), { input });
}

// A column has a title, a width, a class, what a cell shows and perhaps a value to sort by.
const textColumn = (title, width, of, more) => ({ title, width, kind: "text", show: row => marked(of(row)), value: of, ...more });
const numberColumn = (title, width, of, spell = count, more) => ({ title, width, kind: "number", show: row => spell(of(row), row), value: of, ...more });
const metered = { meter: true };

// table draws a section's rows a page at a time. pick chooses them, anew for each
// search; folded is a last row for all that the page has no row for.
function table({ id, title, about, columns, pick, words, rows, folded, note, empty, control, first = 12, sortable = true }) {
  const node = section(id, title, about, control ?? null), body = el("div");
  node.append(body);
  pick ??= () => query ? rows.filter(row => has(words(row))) : rows;
  let shown = first, order = null, sign = 1;

  function heading(column) {
    const th = styled(el("th." + (column.kind === "text" ? "" : column.kind ?? "")), column.width ? { width: column.width } : {});
    if (column.heading) {
      th.append(column.heading());
    } else if (sortable && column.value) {
      th.append(el("button", column.title));
      th.onclick = () => {
        sign = order === column ? -sign : column.kind === "number" ? -1 : 1;
        order = column;
        draw();
      };
    } else {
      th.append(column.title);
    }
    if (order === column) th.ariaSort = sign > 0 ? "ascending" : "descending";
    return th;
  }

  function line(row, greatest) {
    const tr = el("tr", columns.map((column, i) => {
      const td = el("td." + (column.kind ?? ""), column.show(row));
      if (column.bad?.(row)) td.classList.add("bad");
      if (greatest?.[i]) styled(td, { "--share": percent(column.value(row) / greatest[i]) }).classList.add("meter");
      return td;
    }));
    tr.onclick = () => getSelection().isCollapsed && tr.classList.toggle("open");
    return tr;
  }

  function draw() {
    let picked = pick();
    node.hidden = query !== "" && picked.length === 0;
    if (order) {
      picked = [...picked].sort((a, b) => sign * ((order.value(a) > order.value(b)) - (order.value(a) < order.value(b))));
    }
    const greatest = columns.map(column => column.meter && most(picked, column.value));
    const parts = [];
    if (picked.length > 0) {
      parts.push(el("table", el("thead", el("tr", columns.map(heading))),
        el("tbody", picked.slice(0, shown).map(row => line(row, greatest))), folded ? el("tfoot", line(folded)) : null));
    } else {
      parts.push(el("p.empty", empty));
    }
    if (note) parts.push(el("p.empty.folded", note));
    if (picked.length > shown) {
      const left = picked.length - shown, next = Math.min(left, 200);
      const more = el("button.more", next < left ? `Show ${next} more of ${count(left)}` : `Show ${next} more`);
      more.onclick = () => { shown += next; draw(); };
      parts.push(more);
    }
    body.replaceChildren(...parts);
  }

  if (control) control.input.onchange = draw;
  redraws.push(() => { shown = first; draw(); });
  return draw;
}

// The parts of the page.

function activity() {
  const topics = ["files", "network", "processes", "other calls", "events"];
  const colour = i => `var(--topic${i})`, key = (background, text) => el("span", styled(el("i"), { background }), text);
  const legend = topics.flatMap((topic, i) => data.slices.some(s => s.events[i]) ? [key(colour(i), topic)] : []);
  legend.push(key("var(--bad)", "failed"));
  if (data.loss) legend.push(key("var(--lost)", "lost"));

  const peak = most(data.slices, s => sum(s.events)), worst = most(data.slices, s => s.failed);
  const resting = `The tallest bar is ${counted(peak, "event")}. Failures hang below, on a scale of their own, up to ${count(worst)}.`;
  const readout = Object.assign(el("p", resting), { id: "readout" });
  const piece = (n, of, background) => n ? styled(el("i"), { height: percent(n / of), "min-height": "1px", background }) : null;
  const chart = el("div.chart", data.slices.map((s, n) => {
    const bar = el(s.lost || s.missed ? "div.lost" : "div",
      el("div.up", s.events.map((events, i) => piece(events, peak, colour(i)))), el("div", piece(s.failed, worst, "var(--bad)")));
    bar.onmouseenter = () => {
      const parts = [...topics.map((topic, i) => [s.events[i], topic]), [s.failed, "failed"], [s.lost, "lost"]];
      const text = parts.filter(([events]) => events).map(([events, what]) => `${what} ${count(events)}`);
      if (s.missed) text.push("events may be missing");
      readout.textContent = `At ${moment(n * data.width)}: ${text.join(", ") || "nothing"}`;
    };
    return styled(bar, { width: percent(Math.min(data.width, Math.max(length - n * data.width, 0)) / length), "min-width": "2px" });
  }));
  chart.onmouseleave = () => { readout.textContent = resting; };
  section("activity", "Activity", `Each bar sums up what ended within ${span(data.width)}.`, el("div.legend", legend))
    .append(chart, axis(roundStep(10)), readout);
}

function relateProcesses() {
  const line = [];
  for (const p of data.processes) {
    line[p.depth] = p;
    p.parent = line[p.depth - 1];
    p.descendants = 0;
    for (let above = p.parent; above; above = above.parent) {
      above.descendants++;
      above.failedBelow ||= p.failed;
    }
  }
}

const ending = p => p.exit.startsWith("SIG") ? "Killed by " + p.exit : "Exit " + p.exit;

function processes() {
  const onlyFailed = checkbox("only failed", false), step = roundStep(6);

  function pick() {
    if (!query && !onlyFailed.input.checked) {
      let below = Infinity;
      return data.processes.filter(p => {
        if (p.depth > below) return false;
        below = p.closed ? p.depth : Infinity;
        return true;
      });
    }
    const wanted = new Set();
    for (let p of data.processes) {
      if ((p.failed || !onlyFailed.input.checked) && has(`${p.commands.join("\n")}\n${p.pid}\n${p.exit}`)) {
        for (; p && !wanted.has(p); p = p.parent) wanted.add(p);
      }
    }
    return data.processes.filter(p => wanted.has(p));
  }

  function twig(p) {
    const toggle = el("button", p.descendants ? p.closed ? "▸" : "▾" : "");
    toggle.disabled = !p.descendants;
    toggle.ariaLabel = "Fold or unfold its descendants";
    toggle.onclick = event => { event.stopPropagation(); p.closed = !p.closed; draw(); };
    // Until it is clicked, a row has the last command alone, without its directory and its search.
    const [, program, rest] = p.commands.at(-1).match(/^(?:\/[^ ]*\/)?([^ ]*)(.*?)(?: {2}\(\S+ at try \d+\))?$/s);
    const gist = el("span.gist", el(p.failed ? "b.bad" : "b", marked(program)), p.closed ? ` +${count(p.descendants)}` : null, el("span.dim", marked(rest)));
    const whole = p.commands.map((command, i) => el("span.detail", i ? "then " : null, marked(command)));
    return styled(el("div.twig", toggle, el("span", gist, whole)), { "--depth": Math.min(p.depth, 16) });
  }

  function bar(p) {
    const i = el(`i.${p.failed ? "failed" : ""}.${p.descendants ? "parent" : ""}.${p.ended ? "" : "unended"}`);
    i.title = `${p.started ? "Started" : "First seen"} at ${moment(p.at)}`;
    return styled(i, { left: `min(${percent(p.at / length)}, 100% - 2px)`, width: percent(p.took / length) });
  }

  const draw = table({
    id: "processes", title: "Processes", about: "Each under the one that forked it. Click a row for all of its text.",
    control: onlyFailed, pick, first: 40, sortable: false, empty: "None.",
    note: data.otherProcesses && `${counted(data.otherProcesses, "more process is", "more processes are")} folded away, ` +
      `of which ${count(data.otherFailed)} failed. The rows are those that failed and the longest, with their ancestors.`,
    columns: [
      { title: "Command", width: "38%", kind: "text", show: twig },
      numberColumn("PID", "72px", p => p.pid, pid => marked(String(pid))),
      numberColumn("Exit", "76px", p => p.exit, marked, { bad: p => p.failed }),
      numberColumn("Duration", "92px", p => p.took, (ns, p) => (p.started && p.ended ? "" : "> ") + span(ns)),
      { kind: "lane", heading: () => axis(step), show: bar },
    ],
  });
  styled($("processes"), { "--step": percent(step / length) });
}

const waits = /^(futex|wait|p?poll|p?select|_newselect|epoll_p?wait|(clock_)?nanosleep|pause|rt_sig(suspend|timedwait)|accept|vfork|restart_syscall|io_p?getevents|io_uring_enter)/;

function slowest() {
  const noWaits = checkbox("hide waits", data.slowest.some(call => !waits.test(call.name)));
  noWaits.title = "futex, wait4, poll, nanosleep, accept and their kin";
  table({
    id: "slowest", title: "Slowest calls", about: `The ${data.slowestEach} longest of each syscall. “>” marks a call whose start or return was not seen.`,
    control: noWaits, empty: "None.",
    pick: () => data.slowest.filter(call => query ? has([call.task, call.text, call.result].join("\n")) : !noWaits.input.checked || !waits.test(call.name)),
    columns: [
      numberColumn("Duration", "110px", call => call.took, (ns, call) => (call.atLeast ? "> " : "") + span(ns), metered),
      numberColumn("At", "100px", call => call.at, moment),
      textColumn("Thread", "170px", call => call.task),
      textColumn("Call", "", call => call.text),
      textColumn("Result", "160px", call => call.result, { bad: call => call.result.startsWith("-1 ") }),
    ],
  });
}

function failures() {
  const rows = [...Map.groupBy(data.failures, f => f.errno)].map(([errno, calls]) =>
    ({ errno, calls, message: calls[0].message, count: sum(calls, f => f.count) })).sort((a, b) => b.count - a.count);
  const calls = row => [
    el("span.gist", marked(row.calls.map(f => `${f.name} ${count(f.count)}`).join(", "))),
    ...row.calls.flatMap(f => [
      el("b.detail", marked(`${f.name} ${count(f.count)}`)),
      ...f.examples.map(call => el("span.detail.dim", marked(`${moment(call.at)} ${call.task} ${call.text}`))),
    ]),
  ];
  table({
    id: "failures", title: "Failures", about: "By error. Click a row for the first calls of each syscall.", rows, empty: "No call failed.",
    words: row => [row.errno, row.message, ...row.calls.flatMap(f => f.examples.map(call => call.task + "\n" + call.text))].join("\n"),
    note: data.otherFailures && `${counted(data.otherFailures, "more failure")} folded away.`,
    columns: [
      numberColumn("Calls", "110px", row => row.count, count, metered),
      textColumn("Error", "170px", row => row.errno, { bad: () => true }),
      textColumn("Meaning", "28%", row => row.message),
      { title: "Syscalls", kind: "text", show: calls },
    ],
  });
}

function files() {
  table({
    id: "files", title: "Files", about: "Sums for each path. Time is that spent in calls; what is read through a mapping has no bytes here.",
    rows: data.files, words: f => f.path + "\n" + f.errors, empty: "None.",
    folded: data.otherFiles && { ...data.otherFiles, path: "all other files, folded" },
    columns: [
      numberColumn("Time", "110px", f => f.time, span, metered),
      numberColumn("Opens", "76px", f => f.opens),
      numberColumn("Calls", "90px", f => f.calls),
      numberColumn("Read", "90px", f => f.read, size, metered),
      numberColumn("Written", "90px", f => f.written, size, metered),
      textColumn("Path", "", f => f.path),
      textColumn("Errors", "150px", f => f.errors, { bad: () => true }),
    ],
  });
}

function names() {
  const tried = n => [...n.tried, ...n.more ? ["and more"] : []].map(path => el("span.detail", marked(path)));
  const words = n => [n.name, n.by, n.found, ...n.tried].join("\n");
  const columns = [
    numberColumn("Misses", "110px", n => n.misses, count, metered),
    textColumn("Name", "26%", n => n.name),
    textColumn("First by", "150px", n => n.by),
  ];
  table({
    id: "missing", title: "Never found", about: "Names that were looked for, and that no call found in any directory. The last to be missed comes first.",
    rows: data.missing, words, empty: "None.",
    note: data.otherMisses && `${counted(data.otherMisses, "miss", "misses")} of other names, found or not, folded away.`,
    columns: [...columns, { title: "Tried", kind: "text", show: n =>
      [el("span.gist", marked(n.tried[0]), el("span.dim", n.tried.length > 1 ? ` and ${n.more ? "" : n.tried.length - 1 + " "}more` : "")), ...tried(n)] }],
  });
  if (data.searched.length === 0) return;
  table({
    id: "searched", title: "Found after all", about: "Names that were missed at first or elsewhere, as along a search path.",
    rows: data.searched, words, first: 5,
    columns: [...columns, { title: "Found as", kind: "text", show: n => [...marked(n.found), el("span.detail.dim", "missed as", tried(n))] }],
  });
}

function peers() {
  table({
    id: "peers", title: "Peers", about: "Sums for each address. Time is that spent in calls; span runs from each connection’s first call to its last.",
    rows: data.peers, words: p => [p.protocol, p.name, p.outcome].join("\n"), empty: "None.",
    folded: data.otherPeers && { ...data.otherPeers, name: "all other peers, folded" },
    columns: [
      numberColumn("Connections", "110px", p => p.connections),
      numberColumn("Sent", "84px", p => p.sent, size, metered),
      numberColumn("Received", "90px", p => p.received, size, metered),
      numberColumn("Time", "84px", p => p.time, span),
      numberColumn("Span", "84px", p => p.span, span),
      textColumn("Peer", "", p => `${p.protocol} ${p.name}`.trim()),
      textColumn("Outcome", "28%", p => p.outcome, { bad: p => p.failed > 0 }),
    ],
  });
}

// Bin n has the durations of n bits, so all rows share one logarithmic axis.
function latency() {
  const high = Math.max(most(data.syscalls, s => s.bins.length), 22);
  const low = Math.min(8, ...data.syscalls.map(s => s.bins.findIndex(Boolean)).filter(n => n >= 0));
  const scale = () => el("div.axis", [1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11].flatMap((ns, i) => {
    const share = (Math.log2(ns) + 1 - low) / (high - low);
    return share < 0.9 && (high - low < 18 || i % 3 === 0) ? [styled(el("span", span(ns)), { left: percent(share) })] : [];
  }));
  const histogram = s => el("div.bins", Array.from({ length: high - low }, (_, i) => {
    const n = low + i, calls = s.bins[n] ?? 0;
    const bar = styled(el("i"), { height: calls ? `max(2px, ${percent(calls / most(s.bins))})` : "0" });
    return Object.assign(bar, { title: `${span(2 ** (n - 1))} to ${span(2 ** n)}: ${counted(calls, "call")}` });
  }));
  table({
    id: "latency", title: "Latency", about: "Of the calls that returned, with a bar for each power of two. p50 and p99 are within 6.25%.",
    rows: data.syscalls, words: s => s.name, empty: "No call returned.", first: 15,
    note: data.otherSyscalls && `${counted(data.otherSyscalls, "more syscall")} folded away.`,
    columns: [
      numberColumn("Total", "110px", s => s.time, span, metered),
      textColumn("Syscall", "150px", s => s.name),
      numberColumn("Calls", "90px", s => s.calls),
      numberColumn("Failed", "80px", s => s.errors, n => n ? count(n) : "–"),
      numberColumn("p50", "80px", s => s.p50, span),
      numberColumn("p99", "80px", s => s.p99, span),
      numberColumn("Max", "90px", s => s.max, span),
      { heading: scale, show: histogram },
    ],
  });
}

function hits() {
  if (data.hits.length === 0) return;
  table({
    id: "events", title: "Events", about: "Hits of tracepoints, counters and probes.", rows: data.hits, words: h => h.name,
    columns: [numberColumn("Hits", "110px", h => h.count, count, metered), textColumn("Event", "", h => h.name)],
  });
}

function header() {
  const roots = data.processes.filter(p => p.depth === 0), all = data.processes.length + data.otherProcesses;
  const title = roots.length === 1 ? roots[0].commands[0] : counted(all, "process", "processes");
  $("title").textContent = $("title").title = title;
  document.title = title.slice(0, 80) + " – sysreel";
  $("when").textContent = [data.began, data.abi, ...roots.length === 1 && roots[0].ended ? [ending(roots[0])] : []].join("  ·  ");

  const failed = data.processes.filter(p => p.failed), allFailed = failed.length + data.otherFailed;
  const rows = (list, folded) => count(list.length) + (folded ? "+" : "");
  const failedCalls = sum(data.slices, s => s.failed), plural = (n, word) => n === 1 ? word : word + "s";
  const tile = (id, value, what, bad) => Object.assign(link(id, el("b", value), what), { className: bad ? "bad" : "" });
  $("tiles").append(
    tile("activity", span(data.length), "traced"),
    tile("latency", count(data.events), data.slices.some(s => s.events.at(-1)) ? "calls and events" : plural(data.events, "call")),
    tile("failures", count(failedCalls), plural(failedCalls, "failed call")),
    tile("processes", [count(all), allFailed ? el("small.bad", `${count(allFailed)} failed`) : null], all === 1 ? "process" : "processes"),
    tile("files", rows(data.files, data.otherFiles), plural(data.files.length, "file")),
    tile("missing", rows(data.missing, data.otherMisses), "never found"),
    tile("peers", rows(data.peers, data.otherPeers), plural(data.peers.length, "peer")),
    tile("activity", data.loss && !data.lost ? "?" : count(data.lost), "events lost", data.loss),
  );

  const remark = (kind, word, text) => $("findings").append(el("li." + kind, el("b", word), text));
  if (data.loss) remark("warn", "Incomplete", data.loss);
  if (data.caveat) remark("warn", "Partial", data.caveat);
  const findings = (id, list, say) => {
    const few = 3;
    for (const row of list.slice(0, few)) {
      const [word, text] = say(row);
      $("findings").append(el("li", link(id, el("b", word), el("code", text))));
    }
    if (list.length > few) $("findings").lastChild.firstChild.firstChild.after(el("span.dim", `(and ${count(list.length - few)} more)  `));
  };
  // A failure that its ancestors passed on comes first: it is the likeliest cause.
  const passedOn = p => !p || p.failed && passedOn(p.parent);
  findings("processes", failed.filter(p => !p.failedBelow).sort((a, b) => passedOn(b) - passedOn(a)), p => [ending(p), p.commands.at(-1)]);
  // glibc tries the socket of nscd in every process that looks up a name.
  findings("peers", data.peers.filter(p => p.failed && !p.name.endsWith("/nscd/socket")), p => ["No connection", `${p.protocol} ${p.name}: ${p.outcome}`]);
  for (const note of data.notes) remark("note", "Note", note);
}

function search() {
  query = $("search").value.trim().toLowerCase();
  document.body.classList.toggle("searching", query !== "");
  for (const redraw of redraws) redraw();
  $("nothing").hidden = document.querySelector("section:not([hidden], #activity)") !== null;
}

relateProcesses();
for (const part of [header, activity, processes, slowest, failures, names, files, peers, latency, hits]) part();
for (const node of document.querySelectorAll("section:not(#searched)")) $("links").append(link(node.id, node.querySelector("h2").textContent));
search();
$("search").oninput = search;
addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== $("search")) {
    event.preventDefault();
    $("search").focus();
  }
});
