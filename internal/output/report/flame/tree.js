// The profile as a tree of frames, either way up, and as a list of functions.

const data = JSON.parse(document.getElementById("data").textContent);
const differential = data.before !== undefined;

/**
 * A Tree has its frames in preorder, so those below frame i are i+1 to end[i]-1. Each
 * measure is given for the frames themselves, and summed up here.
 */
class Tree {
	/**
	 * @param {number[]} depth
	 * @param {number[]} label
	 * @param {{samples: number[], weight: number[], before: number[]}} own
	 */
	constructor(depth, label, own) {
		const count = depth.length, path = [];
		Object.assign(this, {depth, label, own, count, parent: new Int32Array(count), end: new Int32Array(count)});
		for (let i = 0; i < count; i++) {
			this.parent[i] = depth[i] > 0 ? path[depth[i] - 1] : -1;
			path[depth[i]] = i;
		}
		this.total = Object.fromEntries(Object.entries(own).map(([measure, values]) => [measure, Float64Array.from(values)]));
		const totals = Object.values(this.total);
		for (let i = count - 1; i >= 0; i--) {
			this.end[i] = Math.max(this.end[i], i + 1);
			const above = this.parent[i];
			if (above < 0) continue;
			this.end[above] = Math.max(this.end[above], this.end[i]);
			for (const total of totals) total[above] += total[i];
		}
	}

	/** Adds up a measure below a frame, for the stacks that have a frame with a wanted label. */
	matching(root, wanted, measure) {
		for (let i = this.parent[root]; i >= 0; i = this.parent[i]) {
			if (wanted[this.label[i]]) return this.total[measure][root];
		}
		let sum = 0;
		for (let i = root; i < this.end[root]; i = wanted[this.label[i]] ? this.end[i] : i + 1) {
			if (wanted[this.label[i]]) sum += this.total[measure][i];
		}
		return sum;
	}
}

const measures = ["samples", "weight", "before"];

function readTree() {
	const column = n => Array.from({length: data.frames.length / 4}, (_, i) => data.frames[4 * i + n]);
	return new Tree(column(0), column(1), {samples: column(2), weight: column(3), before: data.before ?? column(0).fill(0)});
}

/**
 * Returns the tree whose first frames are those in which the samples fell, with their
 * callers below them. Callers too narrow for any zoom to be worth their memory are left out.
 */
function invert(tree) {
	const depth = [], label = [], own = {samples: [], weight: [], before: []};
	const size = i => tree.own.weight[i] / (tree.total.weight[0] || 1) + tree.own.before[i] / (tree.total.before[0] || 1);
	const narrowest = tree.count > 100_000 ? 1 / 20_000 : 0;
	// A walker is a frame with samples, and the caller of it that has been reached.
	const sampled = tree.label.flatMap((_, i) => i > 0 && size(i) > 0 ? [[i, i]] : []);
	for (const work = [[0, 0, sampled]]; work.length > 0;) {
		const [level, name, walkers] = work.pop(), callers = new Map(), at = depth.length;
		const narrow = level > 0 && walkers.reduce((sum, [leaf]) => sum + size(leaf), 0) < narrowest;
		depth.push(level);
		label.push(name);
		for (const measure of measures) own[measure].push(0);
		for (const [leaf, reached] of walkers) {
			if (reached === 0 || narrow) {
				for (const measure of measures) own[measure][at] += tree.own[measure][leaf];
				continue;
			}
			if (!callers.has(tree.label[reached])) callers.set(tree.label[reached], []);
			callers.get(tree.label[reached]).push([leaf, tree.parent[reached]]);
		}
		const sizes = new Map([...callers].map(([name, list]) => [name, list.reduce((sum, [leaf]) => sum + size(leaf), 0)]));
		for (const name of [...callers.keys()].sort((a, b) => sizes.get(a) - sizes.get(b))) work.push([level + 1, name, callers.get(name)]);
	}
	return new Tree(depth, label, own);
}

/** Returns, for each label, its own and its total weight in both profiles. Recursion counts once. */
function sumFunctions(tree) {
	const sums = data.labels.map((_, label) => ({label, own: {weight: 0, before: 0}, total: {weight: 0, before: 0}, insideUntil: 0}));
	for (let i = 0; i < tree.count; i++) {
		const f = sums[tree.label[i]], outermost = i >= f.insideUntil;
		for (const measure of ["weight", "before"]) {
			f.own[measure] += tree.own[measure][i];
			if (outermost) f.total[measure] += tree.total[measure][i];
		}
		if (outermost) f.insideUntil = tree.end[i];
	}
	return sums;
}

const callTree = readTree(), functions = sumFunctions(callTree);
let invertedTree = null;

/** @param {string} view */
const treeOf = view => view === "inverted" ? invertedTree ??= invert(callTree) : callTree;
