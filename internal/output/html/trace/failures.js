// The failed calls by error. Each count says what it is the count of.

/** Returns the pairs of syscall and error that some sums have, with the examples that a test passes. */
function countFailures(sums, isExample = isSelectedCall) {
	const pairs = narrowRows(data.failures, sums, (s, f) => ({count: s.count, examples: f.examples.filter(isExample)}));
	return {pairs, notes: [sums.folded.count > 0 && `${counted(sums.folded.count, "more failure")} folded away.`, doubtAbout(sums, "failure")]};
}

function selectedFailures() {
	if (selection.narrowed) return countFailures(sumsOf("failures"));
	return {pairs: data.failures, notes: [data.otherFailures > 0 && `${counted(data.otherFailures, "more failure")} folded away.`]};
}

/** Failures are counted by error, syscall and process. Of any other match there are only the examples. */
function searchFailures() {
	const all = selectedFailures(), named = all.pairs.filter(f => has(f.errno, f.message, f.name));
	if (named.length > 0) return {pairs: named, notes: ["These are the errors and syscalls that match.", ...all.notes]};

	const matching = data.processes.filter(processMatches), wanted = new Set();
	for (const p of matching) {
		for (let i = p.key; i < p.end && !wanted.has(i); i++) wanted.add(i);
	}
	const isTheirs = c => c.process === unknown ? undefined : wanted.has(c.process);
	const theirs = countFailures(sumCells("failures", isTheirs), call => isSelectedCall(call) && wanted.has(call.process));
	if (matching.length > 0 && theirs.pairs.length > 0) {
		return {...theirs, notes: [`These are the failures of the ${counted(matching.length, "process that matches", "processes that match")}, and of descendants.`, ...theirs.notes]};
	}

	const examples = all.pairs.map(f => ({...f, examples: f.examples.filter(call => has(call.task, call.text))})).filter(f => f.examples.length > 0);
	const elsewhere = [
		[sum(selectedNames().filter(n => has(...nameWords(n))), n => n.misses), "miss", "misses", "of the names"],
		[sum(selectedFiles().rows.filter(f => has(f.path)), f => f.failed), "error", "errors", "on the files"],
		[sum(selectedPeers().rows.filter(p => has(p.name)), p => p.failed), "failed connection", "failed connections", "with the peers"],
	].filter(([n]) => n > 0).map(([n, one, many, what]) => `${counted(n, one, many)} ${what}`);
	const uncounted = examples.length + elsewhere.length > 0 && "Failures are not counted by their arguments, so “≥” counts only the examples that match.";
	return {
		pairs: examples.map(f => ({...f, count: f.examples.length, atLeast: true})), notes: [],
		unseen: uncounted && (elsewhere.length > 0 ? `${uncounted} The tables below have ${elsewhere.join(" and ")} that match.` : uncounted),
	};
}

function failures() {
	function pick() {
		const {pairs, notes, unseen} = query ? searchFailures() : selectedFailures();
		const rows = [...Map.groupBy(pairs.toSorted((a, b) => b.count - a.count), f => f.errno)].map(([errno, calls]) =>
			({key: calls[0].number, errno, calls, message: calls[0].message, count: sum(calls, f => f.count), atLeast: calls[0].atLeast}));
		return {rows: rows.sort((a, b) => b.count - a.count), notes, unseen};
	}
	const amount = (n, row) => (row.atLeast ? "≥ " : "") + count(n);
	const calls = row => [
		el("span.gist", marked(row.calls.map(f => `${f.name} ${amount(f.count, f)}`).join(", "))),
		row.calls.map(f => [
			el("b.detail", marked(`${f.name} ${amount(f.count, f)}`)),
			f.examples.map(call => el("span.detail.dim", marked(`${moment(call.at)} ${call.task} ${call.text}`))),
		]),
	];
	new Table({
		id: "failures", title: "Failures", about: "By error. Click a row for the trace’s first such calls.", pick, empty: "No call failed.",
		columns: [
			numberColumn("Calls", "110px", row => row.count, amount, metered),
			textColumn("Error", "170px", row => row.errno, {bad: () => true}),
			textColumn("Meaning", "28%", row => row.message),
			{title: "Syscalls", kind: "text", show: calls},
		],
	});
}

function reasons() {
	if (data.reasons.length === 0) return;
	function pick() {
		const sums = selection.narrowed && sumsOf("reasons"), others = sums ? sums.folded.count : data.otherReasons;
		const rows = sums ? narrowRows(data.reasons, sums, (s, f) => ({count: s.count, examples: f.examples.filter(isSelectedCall)})) : data.reasons;
		return {
			// Misses are routine, and have tables of their own.
			rows: rows.toSorted((a, b) => (a.errno === "ENOENT") - (b.errno === "ENOENT") || b.count - a.count),
			notes: [others > 0 && `${counted(others, "more failure")} with reasons folded away.`, doubtAbout(sums, "failure")],
			unseen: mayBeFolded("reason", others, ["other failure"]),
		};
	}
	const why = f => [marked(f.why), f.examples.map(call => el("span.detail.dim", marked(`${moment(call.at)} ${call.task} ${call.text}`)))];
	new Table({
		id: "reasons", title: "Reasons", about: "Why calls failed, where there is evidence of that. Those for ENOENT come last.", pick, words: f => [f.name, f.errno, f.why],
		columns: [
			numberColumn("Calls", "110px", f => f.count, (n, f) => (f.partial ? "≥ " : "") + count(n), metered),
			textColumn("Error", "140px", f => f.errno, {bad: () => true}),
			textColumn("Syscall", "130px", f => f.name),
			textColumn("Reason", "", f => f.why, {show: why}),
		],
	});
}
