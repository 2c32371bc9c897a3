// The requests by kind and peer, and the slowest single ones.

function requests() {
	if (data.requests.length === 0) return;
	const other = {operation: "all other requests, folded", protocol: "", peer: ""};
	function select() {
		if (!selection.narrowed) return {rows: data.requests, folded: data.otherRequests && {...data.otherRequests, ...other}};
		const sums = sumsOf("requests"), convert = s => ({...roughLatency(s), sent: s.out, received: s.in});
		return {
			rows: narrowRows(data.requests, sums, convert).sort((a, b) => b.time - a.time),
			folded: sums.folded.count > 0 && {...convert(sums.folded), ...other}, notes: [doubtAbout(sums, "request")],
		};
	}
	new Table({
		id: "requests", title: "Requests", about: "By peer and operation, with a ? for each literal and id. Times are of those that were seen to end.",
		words: g => [g.protocol, g.peer, g.operation],
		pick() {
			const picked = select();
			return {...picked, unseen: mayBeFolded("request", picked.folded?.calls, ["other request"])};
		},
		columns: [
			numberColumn("Total", "100px", g => g.time, spanOrDash, metered),
			numberColumn("Count", "76px", g => g.calls, (n, g) => (g.partial ? "≥ " : "") + count(n)),
			numberColumn("Failed", "66px", g => g.errors, countOrDash, {bad: g => g.errors > 0}),
			percentileColumn("p50"), percentileColumn("p99"),
			numberColumn("Max", "76px", g => g.max, spanOrDash),
			numberColumn("Sent", "72px", g => g.sent, size),
			numberColumn("Received", "80px", g => g.received, size),
			textColumn("Peer", "20%", g => `${g.protocol} ${g.peer}`.trim()),
			textColumn("Operation", "", g => g.operation),
		],
	});
	new Table({
		id: "slow-requests", title: "Slowest requests", about: "Of the whole trace’s slowest and first failed. “>” marks one whose end was not seen.", first: 8,
		pick: () => ({rows: data.slowRequests.filter(isSelectedCall)}), words: r => [r.task, r.protocol, r.peer, r.operation, r.result],
		columns: [
			numberColumn("Duration", "100px", r => r.took, (ns, r) => (r.atLeast ? "> " : "") + span(ns), metered),
			numberColumn("At", "100px", r => r.at, moment),
			textColumn("Thread", "150px", r => r.task),
			textColumn("Peer", "20%", r => `${r.protocol} ${r.peer}`),
			textColumn("Operation", "", r => r.operation),
			textColumn("Result", "160px", r => r.result, {bad: r => r.failed}),
		],
	});
}
