// The files, the names that were missed, and the peers.

const mayBeFolded = (what, n, unit) => n > 0 && `A ${what} that matches may be folded: there is no row for ${counted(n, ...unit)}.`;

function selectedFiles() {
	const other = {path: "all other files, folded"};
	if (!selection.narrowed) return {rows: data.files, folded: data.otherFiles && {...data.otherFiles, ...other}};
	const sums = sumsOf("files"), convert = (s, f) => ({
		calls: s.count, opens: s.opens, read: s.in, written: s.out, time: s.time, failed: s.failed,
		errors: f && s.failed === f.failed ? f.errors : [s.failed && `${count(s.failed)} failed`, f?.partial].filter(Boolean).join("; "),
	});
	return {
		rows: narrowRows(data.files, sums, convert).sort((a, b) => b.time - a.time),
		folded: sums.folded.count > 0 && {...convert(sums.folded), ...other}, notes: [doubtAbout(sums, "call")],
	};
}

function files() {
	new Table({
		id: "files", title: "Files", about: "Sums for each path. Time is that spent in calls; what is read through a mapping has no bytes here.",
		words: f => [f.path, f.errors],
		pick() {
			const picked = selectedFiles();
			return {...picked, unseen: mayBeFolded("file", picked.folded?.calls, ["call on another file", "calls on other files"])};
		},
		columns: [
			numberColumn("Time", "110px", f => f.time, span, metered),
			numberColumn("Opens", "76px", f => f.opens),
			numberColumn("Calls", "90px", f => f.calls),
			numberColumn("Read", "90px", f => f.read, size, metered),
			numberColumn("Written", "90px", f => f.written, size, metered),
			textColumn("Path", "", f => f.path),
			textColumn("Errors", "150px", f => f.errors, {bad: () => true}),
		],
	});
}

const selectedNames = () => selection.narrowed ? narrowRows(data.names, sumsOf("names"), s => ({misses: s.count})) : data.names;
const nameWords = n => [n.name, n.by, n.found, ...n.tried];

function names() {
	// Each name is tied to the failed processes that missed it last.
	const byName = Map.groupBy(data.processes.flatMap(p => p.misses?.map(miss => ({p, ...miss})) ?? []), miss => `${miss.p.workload} ${miss.name}`);
	const blame = miss => miss?.named ? miss.p.failedBelow ? 1 : 2 : 0;
	const victim = n => (byName.get(`${n.workload} ${n.bare}`) ?? []).filter(miss => isSelectedProcess(miss.p)).sort((a, b) => blame(b) - blame(a))[0];
	const pick = found => () => {
		const others = selection.narrowed ? sumsOf("names").folded.count : data.otherMisses;
		const rows = selectedNames().filter(n => found === (n.found !== "")).map(n => ({...n, victim: victim(n)}));
		return {
			rows: rows.sort((a, b) => blame(b.victim) - blame(a.victim)),
			unseen: !found && mayBeFolded("name", others, ["miss of another name", "misses of other names"]),
			notes: [
				!found && others > 0 && `${counted(others, "miss", "misses")} of other names, found or not, folded away.`,
				selection.narrowed && rows.length > 0 && "The misses are the selection’s. Who missed first, and the paths, are the whole trace’s.",
				selection.narrowed && doubtAbout(sumsOf("names"), "miss", "misses"),
			],
		};
	};
	const tried = n => [...n.tried, ...n.more ? ["and more"] : []].map(path => el("span.detail", marked(path)));
	const thenFailed = ({victim}) => victim ? keyed(button("link", () => toggleProcess(victim.p), processName(victim.p)), "victim-" + victim.p.key) : "";
	const columns = [
		numberColumn("Misses", "90px", n => n.misses, count, metered),
		textColumn("Name", "22%", n => n.name, {bad: n => n.victim?.named}),
		textColumn("First by", "120px", n => n.by),
		textColumn("Then failed", "150px", n => n.victim ? processName(n.victim.p) : "", {show: thenFailed}),
	];
	new Table({
		id: "missing", title: "Never found", pick: pick(false), words: nameWords,
		about: "Names that no call found in any directory. Those that a failed process wrote to stderr come first, and then the last to be missed.",
		columns: [...columns, {title: "Tried", kind: "text", show: n =>
			[el("span.gist", marked(n.tried[0]), el("span.dim", n.tried.length > 1 ? ` and ${n.more ? "" : n.tried.length - 1 + " "}more` : "")), tried(n)]}],
	});
	if (!data.names.some(n => n.found)) return;
	new Table({
		id: "searched", title: "Found after all", about: "Names that were missed at first or elsewhere, as along a search path.", pick: pick(true), words: nameWords, first: 5,
		columns: [...columns, {title: "Found as", kind: "text", show: n => [marked(n.found), el("span.detail.dim", "missed as", tried(n))]}],
	});
}

function selectedPeers() {
	const other = {name: "all other peers, folded", protocol: ""};
	if (!selection.narrowed) return {rows: data.peers, folded: data.otherPeers && {...data.otherPeers, ...other}};
	const sums = sumsOf("peers"), convert = (s, p) => {
		const whole = s.count === p?.calls && s.failed === p.failed;
		return {
			calls: s.count, connections: s.opens, failed: s.failed, sent: s.out, received: s.in, time: s.time, span: whole ? p.span : 0,
			outcome: whole ? p.outcome : [s.failed && `${count(s.failed)} failed`, p && `in the whole trace: ${p.outcome}`].filter(Boolean).join("; "),
		};
	};
	const rows = narrowRows(data.peers, sums, convert);
	return {
		rows, folded: sums.folded.count > 0 && {...convert(sums.folded), ...other},
		notes: [rows.length > 0 && "In a selection, a connection counts where its outcome became known.", doubtAbout(sums, "call")],
	};
}

function peers() {
	new Table({
		id: "peers", title: "Peers", about: "Sums for each address. Time is that spent in calls; span runs from each connection’s first call to its last.",
		words: p => [p.protocol, p.name, p.outcome],
		pick() {
			const picked = selectedPeers();
			return {...picked, unseen: mayBeFolded("peer", picked.folded?.calls, ["call with another peer", "calls with other peers"])};
		},
		columns: [
			numberColumn("Connections", "110px", p => p.connections),
			numberColumn("Sent", "84px", p => p.sent, size, metered),
			numberColumn("Received", "90px", p => p.received, size, metered),
			numberColumn("Time", "84px", p => p.time, span),
			numberColumn("Span", "84px", p => p.span, spanOrDash),
			textColumn("Peer", "", p => `${p.protocol} ${p.name}`.trim()),
			textColumn("Outcome", "28%", p => p.outcome, {bad: p => p.failed > 0}),
		],
	});
}
