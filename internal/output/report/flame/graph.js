// Draws a tree as boxes, and moves between them by key.

const rowHeight = 20, narrowestBox = 0.5, narrowestText = 28; // pixels

function makeBox(tree, i, left, width, pixels) {
	const label = tree.label[i], box = document.createElement("div");
	box.className = `frame${i < view.zoom ? " above" : ""}${matches?.[label] ? " match" : ""}`;
	Object.assign(box.style, {left: `${100 * left}%`, width: `${100 * width}%`, top: `${tree.depth[i] * rowHeight}px`});
	box.style.setProperty("--fill", differential ? fillOfChange(tree.total.before[i], tree.total.weight[i]) : fillOfLabel(label));
	box.dataset.index = i;
	box.title = box.ariaLabel = describe(tree, i);
	box.role = "button";
	// Tab enters the graph at one frame, and the arrow keys go on from there.
	box.tabIndex = i === view.zoom ? 0 : -1;
	if (pixels > narrowestText) box.textContent = data.labels[label][0];
	return box;
}

function drawGraph() {
	const tree = treeOf(view.name), zoom = view.zoom, weights = tree.total[view.measure];
	const boxes = document.createDocumentFragment(), whole = weights[zoom] || 1, scale = $("graph").clientWidth;
	for (let i = tree.parent[zoom]; i >= 0; i = tree.parent[i]) boxes.prepend(makeBox(tree, i, 0, 1, scale));
	const next = []; // by depth, where the next frame starts
	let deepest = tree.depth[zoom];
	next[deepest] = 0;
	for (let i = zoom; i < tree.end[zoom];) {
		const depth = tree.depth[i], left = next[depth], width = i === zoom ? 1 : weights[i] / whole;
		next[depth] += width;
		next[depth + 1] = left;
		if (width * scale < narrowestBox) {
			i = tree.end[i];
			continue;
		}
		boxes.append(makeBox(tree, i++, left, width, width * scale));
		deepest = Math.max(deepest, depth);
	}
	$("graph").replaceChildren(boxes);
	$("graph").style.height = (deepest + 1) * rowHeight + "px";
	$("graph").className = matches ? "searching" : "";
}

const indexOf = box => Number(box.dataset.index);
const boxAt = i => $("graph").querySelector(`[data-index="${i}"]`);

/** Returns the box that an arrow key leads to: the caller, the widest callee, or the next in the row. */
function neighbour(box, key) {
	const tree = treeOf(view.name), from = indexOf(box), weights = tree.total[view.measure], boxes = [...$("graph").children];
	const inRow = other => tree.depth[indexOf(other)] === tree.depth[from];
	switch (key) {
	case "ArrowUp":
		return boxAt(tree.parent[from]);
	case "ArrowDown":
		return boxes.filter(b => tree.parent[indexOf(b)] === from).sort((a, b) => weights[indexOf(b)] - weights[indexOf(a)])[0];
	case "ArrowLeft":
		return boxes.findLast(b => inRow(b) && indexOf(b) < from);
	default:
		return boxes.find(b => inRow(b) && indexOf(b) > from);
	}
}

/** Describes a box, or without one the frame that is zoomed to, or else the keys. */
function tell(box) {
	if (!box && view.zoom !== 0 && view.name !== "functions") box = boxAt(view.zoom);
	const order = view.name === "inverted" ? "The samples fell in the top row, and callers are below." : "Callers are above what they call.";
	$("details").className = box ? "" : "idle";
	$("details").textContent = box ? describe(treeOf(view.name), indexOf(box)) :
		view.name === "functions" ? "Click a function to find it in the graph, or a heading to sort." :
		`${order} Click or Enter zooms, the arrow keys move, / searches, Esc resets.`;
}
