// The slowest calls, the latency of each syscall, and the counts of other events.

const waitsForChild = /^(wait|vfork)/;
const waitsForEvent = /^(futex|p?poll|p?select|_newselect|epoll_p?wait|pause|rt_sig(suspend|timedwait)|accept|io_p?getevents|io_uring_enter)/;

/** A sleep is never hidden, nor is a wait for an event that began, took a tenth of the trace and ended. */
const isRoutineWait = call => waitsForChild.test(call.name) || waitsForEvent.test(call.name) && (call.atLeast || call.took < length / 10);
const isSelectedCall = call => owns(call) && overlaps(call.at, call.took);

function slowest() {
	const control = checkbox("hide waits", "waits", true);
	control.title = "Waits for children; and futex, poll, accept and their kin, unless they took a tenth of the trace and then returned";
	function pick() {
		const calls = data.slowest.filter(isSelectedCall), hidden = query || view.has("waits") ? [] : calls.filter(isRoutineWait);
		return {
			rows: hidden.length > 0 ? calls.filter(call => !isRoutineWait(call)) : calls,
			notes: [hidden.length > 0 && `${counted(hidden.length, "wait is", "waits are")} hidden; the longest is ${span(hidden[0].took)} in ${hidden[0].name}.`],
		};
	}
	new Table({
		id: "slowest", title: "Slowest calls", control, pick, words: call => [call.task, call.text, call.result],
		about: `The ${data.slowestEach} longest of each syscall, and the longest of each process and bar. “>” marks a call whose start or return was not seen.`,
		columns: [
			numberColumn("Duration", "110px", call => call.took, (ns, call) => (call.atLeast ? "> " : "") + span(ns), metered),
			numberColumn("At", "100px", call => call.at, moment),
			textColumn("Thread", "170px", call => call.task),
			textColumn("Call", "", call => call.text),
			textColumn("Result", "160px", call => call.result, {bad: call => call.result.startsWith("-1 ")}),
		],
	});
}

/** Bin n has the durations of n bits. All rows share both axes, which are logarithmic. */
function histogramColumn(rows) {
	const high = Math.max(most(rows, row => row.bins.length), 22), tallest = Math.log1p(most(rows, row => most(row.bins)));
	const low = Math.min(8, ...rows.map(row => row.bins.findIndex(Boolean)).filter(n => n >= 0));
	const heading = () => el("div.axis", [1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11].flatMap(ns => {
		const share = (Math.log2(ns) + 1 - low) / (high - low);
		return share < 0.93 ? [styled(el("span", span(ns).replace(" ", "")), {left: percent(share)})] : [];
	}));
	const show = row => el("div.bins", Array.from({length: high - low}, (_, i) => {
		const n = low + i, calls = row.bins[n] ?? 0, bar = styled(el("i"), {height: calls ? `max(1px, ${percent(Math.log1p(calls) / tallest)})` : "0"});
		return Object.assign(bar, {title: `${span(2 ** (n - 1))} to ${span(2 ** n)}: ${count(calls)}`});
	}));
	return {heading, show};
}

function latency() {
	function pick() {
		if (!selection.narrowed) return {rows: data.syscalls, notes: [data.otherSyscalls > 0 && `${counted(data.otherSyscalls, "more syscall")} folded away.`]};
		const sums = sumsOf("latency");
		return {
			rows: narrowRows(data.syscalls, sums, roughLatency).sort((a, b) => b.time - a.time),
			notes: ["In a selection, “~” is within a factor of two.", sums.folded.count > 0 && `${counted(sums.folded.count, "call")} folded away.`, doubtAbout(sums, "call")],
		};
	}
	new Table({
		id: "latency", title: "Latency", pick, words: s => [s.name], empty: "No call returned.", first: 15,
		about: "Of the calls that returned. p50 and p99 are within 6.25%. There is a bar for each power of two, and heights are on one logarithmic scale.",
		columns: [
			numberColumn("Total", "100px", s => s.time, span, metered),
			textColumn("Syscall", "140px", s => s.name),
			numberColumn("Calls", "84px", s => s.calls),
			numberColumn("Failed", "70px", s => s.errors, countOrDash),
			percentileColumn("p50"), percentileColumn("p99"),
			numberColumn("Max", "80px", s => s.max, span),
			histogramColumn(data.syscalls),
		],
	});
}

function hits() {
	if (data.hits.length === 0) return;
	const narrowed = sums => ({rows: narrowRows(data.hits, sums, s => ({count: s.count})), notes: [doubtAbout(sums, "hit")]});
	new Table({
		id: "events", title: "Events", about: "Hits of tracepoints, counters and probes.", words: h => [h.name],
		pick: () => selection.narrowed ? narrowed(sumsOf("hits")) : {rows: data.hits},
		columns: [numberColumn("Hits", "110px", h => h.count, count, metered), textColumn("Event", "", h => h.name)],
	});
}
