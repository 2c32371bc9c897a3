package filter

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// A term is a field, or some of its bits.
type term struct {
	field Field
	// parts are joined, the first one lowest. With none it is the whole field.
	parts   []bitRange
	values  map[string]uint64
	implies Fields
}

type bitRange struct{ shift, width uint8 }

func (t *term) of(s *Sample) (n uint64) {
	if t.parts == nil {
		return s[t.field]
	}
	var at uint8
	for _, p := range t.parts {
		n |= s[t.field] >> p.shift & (1<<p.width - 1) << at
		at += p.width
	}
	return n
}

// terms has perf's names.
var terms = sync.OnceValue(func() map[string]*term {
	type values = map[string]uint64
	weight := func(shift, width uint8) *term {
		return &term{field: Weight, parts: []bitRange{{shift, width}}, implies: WeightParts}
	}
	memory := func(v values, parts ...bitRange) *term { return &term{field: DataSource, parts: parts, values: v} }
	const (
		snoopBits = 5
		hit, miss = unix.PERF_MEM_TLB_HIT, unix.PERF_MEM_TLB_MISS
		l1, l2    = unix.PERF_MEM_TLB_L1, unix.PERF_MEM_TLB_L2
	)
	all := map[string]*term{
		"ip": {field: IP}, "pid": {field: PID}, "tid": {field: TID}, "uid": {field: UID}, "gid": {field: GID},
		"cpu": {field: CPU}, "period": {field: Period}, "id": {field: ID}, "time": {field: Time},
		"addr": {field: Addr}, "phys_addr": {field: PhysAddr},
		"code_pgsz": {field: CodePageSize}, "data_pgsz": {field: DataPageSize},
		"txn": {field: Transaction}, "cgroup": {field: Cgroup},
		"weight": {field: Weight}, "weight1": weight(0, 32), "weight2": weight(32, 16), "weight3": weight(48, 16),

		"mem_op": memory(values{
			"na": unix.PERF_MEM_OP_NA, "load": unix.PERF_MEM_OP_LOAD, "store": unix.PERF_MEM_OP_STORE,
			"pfetch": unix.PERF_MEM_OP_PFETCH, "exec": unix.PERF_MEM_OP_EXEC,
		}, bitRange{unix.PERF_MEM_OP_SHIFT, 5}),
		"mem_lvl": memory(values{
			"na": unix.PERF_MEM_LVLNUM_NA, "l1": unix.PERF_MEM_LVLNUM_L1, "l2": unix.PERF_MEM_LVLNUM_L2,
			"l3": unix.PERF_MEM_LVLNUM_L3, "l4": unix.PERF_MEM_LVLNUM_L4, "uncached": unix.PERF_MEM_LVLNUM_UNC,
			"cxl": unix.PERF_MEM_LVLNUM_CXL, "io": unix.PERF_MEM_LVLNUM_IO, "any_cache": unix.PERF_MEM_LVLNUM_ANY_CACHE,
			"lfb": unix.PERF_MEM_LVLNUM_LFB, "ram": unix.PERF_MEM_LVLNUM_RAM, "pmem": unix.PERF_MEM_LVLNUM_PMEM,
		}, bitRange{unix.PERF_MEM_LVLNUM_SHIFT, 4}),
		"mem_snoop": memory(values{
			"na": unix.PERF_MEM_SNOOP_NA, "none": unix.PERF_MEM_SNOOP_NONE, "hit": unix.PERF_MEM_SNOOP_HIT,
			"miss": unix.PERF_MEM_SNOOP_MISS, "hitm": unix.PERF_MEM_SNOOP_HITM,
			"fwd": unix.PERF_MEM_SNOOPX_FWD << snoopBits, "peer": unix.PERF_MEM_SNOOPX_PEER << snoopBits,
		}, bitRange{unix.PERF_MEM_SNOOP_SHIFT, snoopBits}, bitRange{unix.PERF_MEM_SNOOPX_SHIFT, 2}),
		"mem_remote": memory(values{"remote": unix.PERF_MEM_REMOTE_REMOTE}, bitRange{unix.PERF_MEM_REMOTE_SHIFT, 1}),
		"mem_lock":   memory(values{"na": unix.PERF_MEM_LOCK_NA, "locked": unix.PERF_MEM_LOCK_LOCKED}, bitRange{unix.PERF_MEM_LOCK_SHIFT, 2}),
		"mem_dtlb": memory(values{
			"na": unix.PERF_MEM_TLB_NA, "l1_hit": l1 | hit, "l1_miss": l1 | miss, "l2_hit": l2 | hit, "l2_miss": l2 | miss,
			"any_hit": hit, "any_miss": miss, "walk": unix.PERF_MEM_TLB_WK, "os": unix.PERF_MEM_TLB_OS, "fault": unix.PERF_MEM_TLB_OS,
		}, bitRange{unix.PERF_MEM_TLB_SHIFT, 7}),
		"mem_blk": memory(values{
			"na": unix.PERF_MEM_BLK_NA, "by_data": unix.PERF_MEM_BLK_DATA, "by_addr": unix.PERF_MEM_BLK_ADDR,
		}, bitRange{unix.PERF_MEM_BLK_SHIFT, 3}),
		"mem_hops": memory(values{
			"hops0": unix.PERF_MEM_HOPS_0, "hops1": unix.PERF_MEM_HOPS_1, "hops2": unix.PERF_MEM_HOPS_2, "hops3": unix.PERF_MEM_HOPS_3,
		}, bitRange{unix.PERF_MEM_HOPS_SHIFT, 3}),
	}
	for alias, name := range map[string]string{"ins_lat": "weight2", "p_stage_cyc": "weight3", "retire_lat": "weight3", "mem_lvlnum": "mem_lvl"} {
		all[alias] = all[name]
	}
	return all
})

func compare(name string, op operator, value uint64) *Expr {
	return &Expr{op: op, term: terms()[name], value: value, name: name, operand: strconv.FormatUint(value, 10)}
}

// OfUser holds for the samples of tasks with that real user id.
func OfUser(uid uint32) *Expr { return compare("uid", equal, uint64(uid)) }

// Without holds for the samples of all but that process or thread.
func Without(id int) *Expr {
	return All(compare("pid", unequal, uint64(id)), compare("tid", unequal, uint64(id)))
}
