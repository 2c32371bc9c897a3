// The wall-clock flame graph of the selected processes. The innermost frame of a stack is its cause.

const frameHeight = 19, narrowestFrame = 1 / 1000;
const frameColours = {
	native: "hsl(20 75% 74%)", kernel: "hsl(198 60% 74%)", python: "hsl(108 55% 72%)", java: "hsl(278 60% 78%)", javascript: "hsl(54 70% 68%)", go: "hsl(228 75% 80%)",
	running: "hsl(168 60% 52%)", "waiting for a CPU": "hsl(36 85% 58%)", blocked: "hsl(218 15% 72%)",
};

/** Returns the tree of the selected stacks, and the time of those with a frame that matches the search. */
function growFlame(matches) {
	const node = (label, parent) => ({label, parent, time: 0, children: new Map(), path: parent ? [...parent.path, label] : []}), root = node();
	let matched = 0;
	for (const [process, workload, time, ...labels] of data.flame.stacks) {
		if (!owns({process, workload})) continue;
		let at = root;
		root.time += time;
		for (const label of labels) {
			if (!at.children.has(label)) at.children.set(label, node(label, at));
			at = at.children.get(label);
			at.time += time;
		}
		if (labels.some(label => matches[label])) matched += time;
	}
	return {root, matched};
}

function flameGraph() {
	if (!data.flame) return;
	const {labels} = data.flame, kinds = new Set(labels.map(([, kind]) => kind));
	const graph = Object.assign(el("div.flame"), {role: "group", ariaLabel: "Frames"}), readout = Object.assign(el("p.empty"), {ariaLive: "polite"}), notes = el("div");
	const node = section("flame", "Wall clock", "Callers are above what they call, and causes are last. Click a frame to zoom.",
		legend(Object.entries(frameColours).filter(([kind]) => kinds.has(kind)).map(([kind, colour]) => [colour, kind])));
	node.append(el("div.scrolled", graph), readout, notes);
	let drawnFor;

	function box(frame, left, width, root, matches) {
		const [name, kind] = labels[frame.label] ?? ["all"], text = `${name}: ${span(frame.time)}, ${percent(frame.time / root.time, 1)} of ${selection.narrowed ? "the selection" : "all"}`;
		const b = keyed(button(matches[frame.label] ? "match" : "", () => go({zoom: frame.path.join(".")}), width > 0.02 ? name : ""), "frame-" + frame.path.join("-"));
		Object.assign(b, {title: text, ariaLabel: text, tabIndex: -1, onfocus: () => { readout.textContent = text; }});
		b.onmousemove = b.onfocus;
		b.onkeydown = event => {
			const row = [...graph.children].filter(other => other.style.top === b.style.top), children = [...frame.children.values()].sort((x, y) => y.time - x.time);
			const to = {ArrowUp: frame.parent?.box, ArrowDown: children.find(child => child.box)?.box, ArrowLeft: row[row.indexOf(b) - 1], ArrowRight: row[row.indexOf(b) + 1]};
			if (!(event.key in to) || event.altKey || event.metaKey) return;
			event.preventDefault();
			to[event.key]?.focus();
		};
		return frame.box = styled(b, {left: percent(left), width: percent(width), top: frame.path.length * frameHeight + "px", "--fill": frameColours[kind] ?? "#d5d9df"});
	}

	redraws.push(() => {
		notes.replaceChildren(...[...data.flame.notes, ...roughlySelected()].filter(Boolean).map(note => el("p.empty.folded", note)));
		const asked = `${selection.name} ${view.get("zoom")} ${query}`;
		if (drawnFor === asked) return;
		drawnFor = asked;
		const matches = labels.map(([name]) => query !== "" && has(name)), {root, matched} = growFlame(matches), boxes = [];
		node.hidden = query !== "" && matched === 0;
		let zoom = root, deepest = 0;
		for (const label of view.get("zoom")?.split(".").map(Number) ?? []) {
			if (!zoom.children.has(label)) break;
			boxes.push(box(zoom, 0, 1, root, matches));
			zoom = zoom.children.get(label);
		}
		(function place(frame, left) {
			if (!(frame.time / zoom.time >= narrowestFrame)) return;
			boxes.push(box(frame, left, frame.time / zoom.time, root, matches));
			deepest = Math.max(deepest, frame.path.length);
			for (const child of frame.children.values()) {
				place(child, left);
				left += child.time / zoom.time;
			}
		})(zoom, 0);
		if (zoom.box) zoom.box.tabIndex = 0;
		styled(graph, {height: (deepest + 1) * frameHeight + "px"}).replaceChildren(...boxes);
		readout.textContent = root.time === 0 ? "None in the selection." : query ? `The stacks that match have ${span(matched)} of ${span(root.time)}.` : `${span(root.time)} in all.`;
	});
}
