// Where the wall time of the threads went: by cause, by thread, and along the critical path.

const stateColours = {running: "var(--topic1)", "waiting for a CPU": "var(--topic4)", blocked: "var(--topic3)"};
const share = (part, whole) => percent(part / (whole || 1), 0);

/** Its width is that of the row's wall time among the longest. */
function statesColumn(rows) {
	const longest = most(rows, t => t.wall);
	const show = t => styled(el("div.states", [t.running, t.runnable, t.wall - t.running - t.runnable].map((ns, i) => {
		const [state, background] = Object.entries(stateColours)[i];
		return Object.assign(styled(el("i"), {background, width: percent(ns / t.wall)}), {title: `${state}: ${span(ns)}`});
	})), {width: `max(4px, ${percent(t.wall / longest)})`});
	return {title: "States", width: "16%", show};
}

const statesLegend = () => legend(Object.entries(stateColours).map(([state, colour]) => [colour, state]));

/** For the tables that have no cells, this says what the selection could not do. */
const roughlySelected = () => [
	selection.timed && "These times are those of the whole trace, and not of the selected span.",
	selection.process && data.otherProcesses > 0 && "Processes without a row of their own are left out.",
];

function causes() {
	if (data.causes.length === 0) return;
	function pick() {
		const sums = sumsOf("causes"), rows = narrowRows(data.causes, sums, s => ({time: s.time, whole: sums.total.time}));
		return {
			rows: rows.sort((a, b) => b.time - a.time),
			notes: [sums.unsure > 0 && `These times are lower bounds: up to ${span(sums.unsure)} more may belong to these rows, but was merged to keep the page small.`],
		};
	}
	new Table({
		id: "causes", title: "Time by cause", about: "The wall time of all threads together, idle ones too. Time asleep goes by its call.", pick, words: c => [c.name], first: 6,
		columns: [
			numberColumn("Time", "30%", c => c.time, span, metered),
			numberColumn("Share", "70px", c => c.time, (ns, c) => share(ns, c.whole)),
			textColumn("Cause", "", c => c.name),
		],
	});
}

function threads() {
	if (data.threads.length === 0) return;
	const few = 3;
	const accounts = t => t.causes.toSorted((a, b) => b[0] - a[0]).map(([ns, cause, ...rest], i) => el(i < few && ns >= t.wall / 100 ? "span.line" : "span.detail",
		`${span(ns).padStart(8)} ${share(ns, t.wall).padStart(4)}  `, el("b", marked(cause)), el("span.dim", marked(["", ...rest].join("  ")))));
	const others = data.otherThreads > 0 && `In the whole trace, ${counted(data.otherThreads, "more thread is", "more threads are")} folded away.`;
	new Table({
		id: "threads", title: "Threads", about: "What each waited for, and who ended the wait. Idle ones come last. Click one for all its causes.", control: statesLegend(), first: 6,
		words: t => [t.name, ...t.causes.flatMap(cause => cause.slice(1))],
		// The threads of a group may belong to several processes.
		pick: () => ({
			rows: selection.process || selection.workloads || query ? data.threads.filter(owns) : data.threadGroups,
			notes: [others, ...roughlySelected()], unseen: others && "A thread that matches may be among the folded.",
		}),
		columns: [
			numberColumn("Wall time", "90px", t => t.wall, (ns, t) => (t.partial ? "≥ " : "") + span(ns)),
			statesColumn(data.threadGroups),
			textColumn("Thread", "19%", t => t.name + (t.idle ? " (idle)" : "")),
			{title: "Causes", kind: "text", show: accounts},
		],
	});
}

function criticalPath() {
	if (data.path.length < 2) return;
	const whole = sum(data.path, s => s.wall), brief = s => data.path.length > 8 && s.wall < whole / 200;
	function pick() {
		const steps = data.path.filter(owns), hidden = selection.narrowed || query ? [] : steps.filter(brief);
		return {
			rows: hidden.length > 0 ? steps.filter(s => !brief(s)) : steps,
			notes: [hidden.length > 0 && `${counted(hidden.length, "step")} of less than 0.5% each, ${span(sum(hidden, s => s.wall))} in all, left out.`, ...roughlySelected()],
		};
	}
	new Table({
		id: "path", title: "Critical path", about: `The threads that decided how long the command took, ${span(whole)} in all. Click one to narrow the page to its process.`,
		control: statesLegend(), pick, words: s => [s.name, String(s.tid), s.wait], activate: s => s.process !== none && toggleProcess(data.processes[s.process]),
		columns: [
			numberColumn("Time", "90px", s => s.wall, span),
			statesColumn(data.path),
			numberColumn("Share", "60px", s => s.wall, ns => share(ns, whole)),
			numberColumn("From", "100px", s => s.at, (at, s) => s.tid ? moment(at) : ""),
			numberColumn("TID", "72px", s => s.tid, tid => tid ? marked(String(tid)) : ""),
			textColumn("Command", "", s => s.name),
			textColumn("Longest wait", "18%", s => s.wait),
		],
	});
}
