// The tree of processes as a waterfall, with the last words of those that failed.

function relateProcesses() {
	const line = [];
	for (const p of data.processes) {
		line[p.depth] = p;
		p.parent = line[p.depth - 1];
		for (let above = p; above; above = above.parent) {
			above.end = p.key + 1;
			if (above !== p) above.failedBelow ||= p.failed;
		}
		// A name that the process has complained of comes first.
		const words = new Set(p.stderr?.split(/[^\w.+@-]+/));
		for (const miss of p.misses ?? []) miss.named = words.has(miss.name);
		p.misses?.sort((a, b) => b.named - a.named);
	}
}

const ending = p => p.exit.startsWith("SIG") ? "Killed by " + p.exit : "Exit " + p.exit;
const processName = p => `${p.comm}/${p.pid}`;
const processMatches = p => has(...p.commands, processName(p), p.exit, data.workloads[p.workload]?.label ?? "");
const isSelectedProcess = p => owns({process: p.key, workload: p.workload}) && overlaps(p.at, p.took);

/** Returns what may tell why a process has failed, or null. Unless it is whole, it takes a few lines. */
function lastWords(p, whole) {
	// The misses of a process that passes a failure on are seldom the cause.
	const misses = (p.misses ?? []).filter((miss, i) => whole || !p.failedBelow && i < 3 && miss.named === p.misses[0].named);
	const lines = p.stderr?.trimEnd().split("\n") ?? [], few = 4;
	const stderr = whole || lines.length <= few + 1 ? lines : [...lines.slice(0, few / 2), "…", ...lines.slice(-few / 2)];
	const miss = m => el(m.named ? "div.bad" : "div", marked(m.path),
		el("span.dim", m.count > 1 ? `  (the last of ${m.count} tries)` : "", m.named ? "  named in its stderr" : ""));
	const parts = [
		["Signal", p.sender ? [el("div", p.exit + p.sender)] : []], ["Last misses", misses.map(miss)], ["Last reason", p.why ? [el("div", marked(p.why))] : []],
		["Stderr", stderr.map(line => el("div", marked(line)))],
	];
	const given = parts.filter(([, lines]) => lines.length > 0);
	return given.length > 0 ? el(whole ? "dl.words.whole" : "dl.words", given.map(([title, lines]) => [el("dt", title), el("dd.text", lines)])) : null;
}

function processes() {
	const step = roundStep(6), foldedKeys = () => view.get("fold")?.split(".").map(Number) ?? [];
	const fold = (p, closed) => go({fold: [...foldedKeys().filter(key => key !== p.key), ...closed ? [p.key] : []].join(".")}, true);

	// First the view picks the processes and their ancestors, and then those are folded.
	function pick() {
		const below = new Map(), closed = new Set(foldedKeys()), rows = [];
		const wanted = p => isSelectedProcess(p) && (p.failed || !view.has("failed")) && (processMatches(p) || has(p.stderr ?? "", ...p.misses?.map(m => m.path) ?? []));
		for (const p of data.processes.toReversed()) {
			if (!below.has(p) && !wanted(p)) continue;
			below.set(p, below.get(p) ?? 0);
			if (p.parent) below.set(p.parent, (below.get(p.parent) ?? 0) + below.get(p) + 1);
		}
		for (let i = 0; i < data.processes.length;) {
			const p = data.processes[i];
			if (below.has(p)) rows.push({...p, below: below.get(p), closed: closed.has(i), context: !wanted(p)});
			i = closed.has(i) ? p.end : i + 1;
		}
		const others = data.otherProcesses > 0 && `In the whole trace, ${counted(data.otherProcesses, "more process is", "more processes are")} folded away, ` +
			`of which ${count(data.otherFailed)} failed. Their calls count for their ancestors. The rows are those that failed and the longest.`;
		return {rows, notes: [others], unseen: others && "A process that matches may be among the folded."};
	}

	function twig(p) {
		const toggle = button("", () => fold(p, !p.closed), p.below ? p.closed ? "▸" : "▾" : "");
		Object.assign(toggle, {disabled: !p.below, tabIndex: -1, ariaLabel: "Fold or unfold its descendants", ariaExpanded: p.below ? String(!p.closed) : null});
		// Until it is opened, a row has the last command alone, without its directory and its search.
		const [, program, rest] = p.commands.at(-1).match(/^(?:\/[^ ]*\/)?([^ ]*)(.*?)(?: {2}\(\S+ at try \d+\))?$/s);
		const where = p.workload !== none && p.workload !== p.parent?.workload ? el("span.where", marked(data.workloads[p.workload].label)) : null;
		const gist = el("span.gist", el(p.failed ? "b.bad" : "b", marked(program)), p.closed && p.below ? ` +${count(p.below)}` : null, el("span.dim", marked(rest)));
		const whole = p.commands.map((command, i) => el("span.detail", i ? "then " : null, marked(command)));
		return styled(el(p.context ? "div.twig.context" : "div.twig", toggle, el("span", where, gist, whole)), {"--depth": Math.min(p.depth, 16)});
	}

	function bar(p) {
		const i = el(`i.${p.failed ? "failed" : ""}.${p.end > p.key + 1 ? "parent" : ""}.${p.ended ? "" : "unended"}`);
		i.title = `${p.started ? "Started" : "First seen"} at ${moment(p.at)}`;
		return styled(i, {left: `min(${percent(p.at / length)}, 100% - 2px)`, width: percent(p.took / length)});
	}

	function below(p) {
		const words = p.failed && !p.context && lastWords(p, p.key === selection.process?.key || query !== "");
		return words ? el("tr.beside", Object.assign(el("td", styled(words, {"--depth": Math.min(p.depth, 16)})), {colSpan: 5})) : null;
	}

	const table = new Table({
		id: "processes", title: "Processes", about: "Each under the one that forked it. Click one to narrow the page to it and its descendants.",
		control: checkbox("only failed", "failed"), pick, below, first: 40, sortable: false,
		activate: p => toggleProcess(data.processes[p.key]), isCurrent: p => p.key === selection.process?.key,
		keys: p => ({ArrowLeft: () => p.below && fold(p, true), ArrowRight: () => fold(p, false)}),
		columns: [
			{title: "Command", width: "38%", kind: "text", show: twig},
			numberColumn("PID", "72px", p => p.pid, pid => marked(String(pid))),
			numberColumn("Exit", "76px", p => p.exit, marked, {bad: p => p.failed}),
			numberColumn("Duration", "92px", p => p.took, (ns, p) => (p.started && p.ended ? "" : "> ") + span(ns)),
			{kind: "lane", heading: () => axis(step), show: bar},
		],
	});
	redraws.push(() => styled(table.node, {
		"--step": percent(step / length), "--span": selection.timed ? "var(--meter)" : "transparent",
		"--from": percent(selection.from * data.width / length), "--to": percent((selection.to + 1) * data.width / length),
	}));
}

function containers() {
	if (data.workloads.length === 0) return;
	const hosts = data.workloads.some(w => w.host), toggle = (key, value) => go({in: "", host: "", [key]: view.get(key) === value ? "" : value});
	function pick() {
		const sums = sumCells("activity", undefined, c => c.workload), members = Map.groupBy(data.processes.filter(isSelectedProcess), p => p.workload);
		const rows = narrowRows(data.workloads, sums, (s, w) => ({...s, members: members.get(w.key) ?? []})).sort((a, b) => b.count - a.count);
		const outside = {...sums.folded, label: sums.unsure ? "in no container, or merged" : "in no container", id: "", host: "", members: members.get(none) ?? []};
		return {rows, folded: outside.count > 0 && outside, notes: [doubtAbout(sums, "event"), data.otherProcesses > 0 && "Only the processes that have rows are counted."]};
	}
	new Table({
		id: "containers", title: hosts ? "Containers and hosts" : "Containers", about: "Click one to narrow the page to it.", pick, words: w => [w.label, w.id],
		activate: w => toggle("in", w.label), isCurrent: w => w.label === view.get("in"),
		columns: [
			numberColumn("Events", "110px", w => w.count, count, metered),
			numberColumn("Failed calls", "100px", w => w.failed, countOrDash),
			numberColumn("Processes", "90px", w => w.members.length),
			numberColumn("Failed", "70px", w => w.members.filter(p => p.failed).length, countOrDash, {bad: w => w.members.some(p => p.failed)}),
			textColumn("Name", "", w => w.label),
			...hosts ? [textColumn("Host", "20%", w => w.host, {show: w => w.host ? keyed(button("link", () => toggle("host", w.host), w.host), "host-" + w.key) : ""})] : [],
			textColumn("First id", "130px", w => w.id),
		],
	});
}
