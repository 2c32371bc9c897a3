// The chart of calls over time, in which a drag or the keyboard selects a span.

const topics = ["files", "network", "processes", "other calls", "events"];
const topicColour = i => `var(--topic${i})`;

/** Returns the slices of the selected process and containers, and how many events have no one slice. */
function selectedSlices() {
	if (!selection.process && !selection.workloads) return {slices: data.slices, unplaced: 0};
	const slices = data.slices.map(s => ({...s, events: topics.map(() => 0), failed: 0})), always = {...selection, from: 0, to: lastSlice};
	let unplaced = 0;
	for (const c of cellsOf("activity")) {
		const selected = isSelected(c, always);
		if (selected && c.more === 0 && c.row >= 0) {
			slices[c.first].events[c.row] += c.count;
			slices[c.first].failed += c.failed;
		} else if (selected !== false) {
			unplaced += c.count;
		}
	}
	return {slices, unplaced};
}

function describeSlice(s, n) {
	const parts = [...topics.map((topic, i) => [s.events[i], topic]), [s.failed, "failed"], [s.lost, "lost in the whole trace"]];
	const text = parts.filter(([events]) => events).map(([events, what]) => `${what} ${count(events)}`);
	if (s.missed) text.push("events may be missing");
	return `At ${moment(n * data.width)}: ${text.join(", ") || "nothing"}`;
}

function activity() {
	const chart = Object.assign(el("div.chart"), {tabIndex: 0, role: "group", ariaLabel: "Calls over time. Shift with the arrow keys marks a span, and Enter selects it"});
	const readout = Object.assign(el("p"), {id: "readout", ariaLive: "polite"});
	const entries = topics.flatMap((topic, i) => data.slices.some(s => s.events[i]) ? [[topicColour(i), topic]] : []);
	section("activity", "Activity", `Each bar sums up what ended within ${span(data.width)}. Drag over them to narrow the page to that time.`,
		legend([...entries, ["var(--bad)", "failed"], ...data.loss ? [["var(--lost)", "lost"]] : []])).append(chart, axis(roundStep(10)), readout);
	let drawnFor, slices, resting, anchor = 0, cursor = 0, dragging = false;

	function draw() {
		const selected = selectedSlices(), peak = most(selected.slices, s => sum(s.events)), worst = most(selected.slices, s => s.failed);
		const piece = (n, of, background) => n ? styled(el("i"), {height: percent(n / of), background}) : null;
		slices = selected.slices;
		resting = `The tallest bar is ${counted(peak, "event")}. Failures hang below, on a scale of their own, up to ${count(worst)}.`;
		if (selected.unplaced) resting += ` Up to ${count(selected.unplaced)} more events are not drawn: they were merged with others to keep the page small.`;
		chart.replaceChildren(...slices.map((s, n) => styled(
			el(s.lost || s.missed ? "div.lost" : "div", el("div.up", s.events.map((events, i) => piece(events, peak, topicColour(i)))), el("div", piece(s.failed, worst, "var(--bad)"))),
			{width: percent(Math.min(data.width, Math.max(length - n * data.width, 0)) / length)})));
	}

	const shade = (a, b) => [...chart.children].forEach((bar, n) => bar.classList.toggle("outside", n < Math.min(a, b) || n > Math.max(a, b)));
	function rest() {
		shade(selection.from, selection.to);
		readout.textContent = resting;
	}
	function mark() {
		shade(anchor, cursor);
		readout.textContent = anchor === cursor ? describeSlice(slices[cursor], cursor) : describeSpan(Math.min(anchor, cursor), Math.max(anchor, cursor));
	}
	const choose = () => go({from: Math.min(anchor, cursor), to: Math.max(anchor, cursor)});
	const clamp = n => Math.max(0, Math.min(n, lastSlice));
	function sliceAt(event) {
		const box = chart.getBoundingClientRect();
		return clamp(Math.floor((event.clientX - box.x) / box.width * length / data.width));
	}

	chart.onpointerdown = event => {
		if (event.button !== 0) return;
		[dragging, anchor, cursor] = [true, sliceAt(event), sliceAt(event)];
		chart.setPointerCapture(event.pointerId);
	};
	chart.onpointermove = event => {
		cursor = sliceAt(event);
		if (dragging) mark(); else readout.textContent = describeSlice(slices[cursor], cursor);
	};
	chart.onpointerup = event => {
		if (!dragging) return;
		[dragging, cursor] = [false, sliceAt(event)];
		// A click ends a selection, or else selects one bar.
		if (anchor === cursor && selection.timed) go({from: "", to: ""}); else choose();
	};
	chart.onpointercancel = () => { dragging = false; };
	chart.onpointerleave = chart.onblur = rest;
	chart.onkeydown = event => {
		const step = {ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity}[event.key];
		if (event.key === "Enter") choose();
		if (!step || event.altKey || event.metaKey) return;
		event.preventDefault();
		cursor = clamp(cursor + step);
		if (!event.shiftKey) anchor = cursor;
		mark();
	};
	redraws.push(() => {
		if (drawnFor !== selection.whose) draw();
		drawnFor = selection.whose;
		rest();
	});
}

const describeSpan = (from, to) => `${moment(from * data.width)} to ${moment(Math.min((to + 1) * data.width, length))}`;
