// The process, the containers and the time to which the page is narrowed, and the sums for those.

const none = -1, unknown = -2; // as a cell's row, process or workload
const lastSlice = data.slices.length - 1;

/** A process or workloads that are undefined stand for all. from and to are slices. */
let selection;

function readSelection() {
	const from = indexIn("from", lastSlice + 1) ?? 0, to = Math.max(from, indexIn("to", lastSlice + 1) ?? lastSlice);
	const process = data.processes[indexIn("process", data.processes.length)];
	const picked = data.workloads.filter(w => w.label === view.get("in") || w.host === view.get("host"));
	const workloads = picked.length > 0 ? new Set(picked.map(w => w.key)) : undefined;
	const whose = `${process?.key} ${[...workloads ?? []]}`, timed = from > 0 || to < lastSlice;
	selection = {process, workloads, from, to, timed, whose, name: `${whose} ${from} ${to}`, narrowed: timed || Boolean(process || workloads)};
}

/** The tree is in preorder, so a process and its descendants are those from its key to before its end. */
const isBelow = (index, p) => index >= p.key && index < p.end;

/** Reports whether something of a process and a workload, both by index, is selected. */
const owns = ({process, workload}) =>
	(!selection.process || isBelow(process, selection.process)) && (!selection.workloads || selection.workloads.has(workload));

const overlaps = (at, took) => !selection.timed || at + took >= selection.from * data.width && at < (selection.to + 1) * data.width;

const toggleProcess = p => go({process: selection.process === p ? "" : p.key});

// The fields of a cell, in the order of cells.go.
const cellFields = ["time", "max", "process", "first", "bin", "count", "in", "out", "row", "failed", "opens", "more", "workload"];
const sumFields = ["count", "failed", "opens", "in", "out", "time"];
const decoded = {};

/** Each cell is a mask of the fields that differ from those of the cell before, and their values. */
function cellsOf(table) {
	if (decoded[table]) return decoded[table];
	const bytes = atob(data.cells[table]), cells = [], values = cellFields.map(() => 0);
	let at = 0;
	const next = () => {
		let n = 0;
		for (let scale = 1, byte = 128; byte >= 128; scale *= 128) n += ((byte = bytes.charCodeAt(at++)) & 127) * scale;
		return n;
	};
	while (at < bytes.length) {
		const mask = next(), c = {};
		cellFields.forEach((field, i) => { c[field] = mask >> i & 1 ? values[i] = next() : values[i]; });
		for (const index of ["row", "process", "workload"]) c[index] += unknown;
		cells.push(c);
	}
	return decoded[table] = cells;
}

/** Returns true, false, or undefined for a cell that was merged across the bounds of the selection. */
function isSelected(c, {process, workloads, from, to}) {
	if (c.first > to || c.first + c.more < from) return false;
	if (process && c.process !== unknown && !isBelow(c.process, process)) return false;
	if (workloads && c.workload !== unknown && !workloads.has(c.workload)) return false;
	const sure = c.first >= from && c.first + c.more <= to && !(process && c.process === unknown) && !(workloads && c.workload === unknown);
	return sure || undefined;
}

const noSums = () => ({count: 0, failed: 0, opens: 0, in: 0, out: 0, time: 0, max: 0, bins: [], binTimes: []});

function addCell(sums, c) {
	for (const field of sumFields) sums[field] += c[field];
	sums.max = Math.max(sums.max, c.max);
	if (c.bin === 0) return;
	sums.bins[c.bin - 1] = (sums.bins[c.bin - 1] ?? 0) + c.count;
	sums.binTimes[c.bin - 1] = (sums.binTimes[c.bin - 1] ?? 0) + c.time;
}

/**
 * Sums up the selected cells of a table by row, and in total. folded has those without a row.
 * unsure counts what any row may lack, and outside what the total may. wanted answers as isSelected does.
 */
function sumCells(table, wanted = () => true, rowOf = c => c.row) {
	const result = {rows: new Map(), folded: noSums(), total: noSums(), unsure: 0, outside: 0};
	for (const c of cellsOf(table)) {
		const selected = wanted(c) && isSelected(c, selection), row = rowOf(c);
		if (selected === undefined) result.outside += c.count;
		if (selected === undefined || selected && row === unknown) result.unsure += c.count;
		if (!selected) continue;
		if (row >= 0 && !result.rows.has(row)) result.rows.set(row, noSums());
		addCell(result.rows.get(row) ?? result.folded, c);
		addCell(result.total, c);
	}
	return result;
}

const selectedSums = {};

function sumsOf(table) {
	if (selectedSums[table]?.name !== selection.name) selectedSums[table] = {...sumCells(table), name: selection.name};
	return selectedSums[table];
}

/** Returns the selected rows of a table, each with the fields that convert makes of its sums. */
function narrowRows(rows, sums, convert) {
	return rows.filter(row => sums.rows.has(row.key)).map(row => ({...row, ...convert(sums.rows.get(row.key), row)}));
}

const doubtAbout = (sums, ...unit) => sums.unsure > 0 &&
	`These counts are lower bounds: up to ${counted(sums.unsure, ...unit)} more may belong to these rows, but were merged with others to keep the page small.`;

/** The mean of the power of two that holds a percentile is within a factor of two of it. */
function roughPercentile(sums, p) {
	let left = Math.ceil(sum(sums.bins) * p / 100);
	const bin = sums.bins.findIndex((n = 0) => (left -= n) <= 0);
	return bin < 0 ? 0 : sums.binTimes[bin] / sums.bins[bin];
}

const roughLatency = s => ({calls: s.count, errors: s.failed, time: s.time, max: s.max, bins: s.bins, p50: roughPercentile(s, 50), p99: roughPercentile(s, 99), rough: true});
