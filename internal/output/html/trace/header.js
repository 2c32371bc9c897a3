// The top of the page: what was traced, what the page is narrowed to, the totals, and what failed.

function title() {
	const roots = data.processes.filter(p => p.depth === 0), hosts = new Set([data.host, ...data.workloads.map(w => w.host)].filter(Boolean));
	const text = roots.length === 1 ? roots[0].commands[0] : counted(data.processes.length + data.otherProcesses, "process", "processes");
	$("title").textContent = $("title").title = text;
	document.title = text.slice(0, 80) + " – sysreel";
	$("when").textContent = [data.began, [...hosts].join(", "), data.abi, roots.length === 1 && roots[0].ended && ending(roots[0])].filter(Boolean).join("  ·  ");
}

const widen = () => go({process: "", in: "", host: "", from: "", to: ""});

function drawChips() {
	const {process, workloads, timed, from, to} = selection;
	const chip = (name, text, changes) => Object.assign(keyed(button("chip", () => go(changes), text, " ×"), "chip-" + name), {title: "Remove this from the selection"});
	$("selection").hidden = !selection.narrowed;
	$("selection").replaceChildren(el("div", "Narrowed to",
		process ? chip("process", processName(process) + (process.end > process.key + 1 ? " and its descendants" : ""), {process: ""}) : null,
		workloads ? chip("in", view.get("in") ?? view.get("host"), {in: "", host: ""}) : null,
		timed ? chip("time", describeSpan(from, to), {from: "", to: ""}) : null,
		button("link", widen, "Show everything (Esc)")));
}

function drawTiles() {
	const {narrowed, from, to} = selection, sums = narrowed && sumsOf("activity");
	const events = narrowed ? sums.total.count : data.events, failedCalls = narrowed ? sums.total.failed : sum(data.slices, s => s.failed);
	const listed = data.processes.filter(isSelectedProcess), all = listed.length + (narrowed ? 0 : data.otherProcesses);
	const failed = listed.filter(p => p.failed).length + (narrowed ? 0 : data.otherFailed);
	const tile = (id, n, more, one, many = one + "s") => keyed(link(id, el("b", count(n) + (more ? "+" : "")), n === 1 ? one : many), `tile-${one.replaceAll(" ", "-")}`);
	const rowsTile = (id, {rows, folded}, what) => tile(id, rows.length, folded, what);

	const ofProcesses = tile("processes", all, narrowed && data.otherProcesses > 0, "process", "processes");
	if (failed > 0) ofProcesses.firstChild.append(el("small.bad", `${count(failed)} failed`));
	const lost = link("activity", el("b", data.loss && !data.lost ? "?" : count(data.lost)), narrowed ? "lost in all" : "events lost");
	lost.classList.toggle("bad", data.loss !== "");
	$("tiles").replaceChildren(
		link("activity", el("b", span(Math.min((to + 1) * data.width, data.length) - from * data.width)), selection.timed ? "selected" : "traced"),
		tile("latency", events, sums.outside, ...data.slices.some(s => s.events.at(-1)) ? ["event", "calls and events"] : ["call"]),
		tile("failures", failedCalls, sums.outside, "failed call"),
		ofProcesses,
		rowsTile("files", selectedFiles(), "file"),
		tile("missing", selectedNames().filter(n => !n.found).length, narrowed ? sumsOf("names").folded.count : data.otherMisses, "never found", "never found"),
		rowsTile("peers", selectedPeers(), "peer"),
		lost,
	);
}

function drawFindings() {
	const items = [], few = 3, remark = (kind, word, text) => items.push(el("li." + kind, el("b", word), text));
	if (data.loss) remark("warn", "Incomplete", data.loss);
	if (data.caveat) remark("warn", "Partial", data.caveat);
	const findings = (list, say) => list.slice(0, few).forEach((row, i) =>
		items.push(el("li", say(row, i === few - 1 && list.length > few ? el("span.dim", `(and ${count(list.length - few)} more)  `) : null))));

	// A failure that its ancestors passed on comes first: it is the likeliest cause.
	const passedOn = p => !p || p.failed && passedOn(p.parent);
	const failed = data.processes.filter(p => p.failed && !p.failedBelow && isSelectedProcess(p)).sort((a, b) => passedOn(b) - passedOn(a));
	findings(failed, (p, more) => [keyed(button("", () => toggleProcess(p), el("b", ending(p)), more, el("code", p.commands.at(-1))), "finding-" + p.key), lastWords(p, false)]);
	// glibc tries the socket of nscd in every process that looks up a name.
	findings(selectedPeers().rows.filter(p => p.failed && !p.name.endsWith("/nscd/socket")),
		(p, more) => link("peers", el("b", "No connection"), more, el("code", `${p.protocol} ${p.name}: ${p.outcome}`)));
	for (const note of data.notes) remark("note", "Note", note);
	$("findings").replaceChildren(...items);
}
