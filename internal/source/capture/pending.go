package capture

import (
	"cmp"
	"fmt"

	"github.com/cilium/ebpf"

	"sysreel/internal/source/wire"
)

// This file ends the calls and operations that are under way when the trace stops.

// listsPending reports whether a held call is shown at the end if it has lasted long
// enough. One without a result passes no other filter.
func (o *Options) listsPending() bool {
	f := &o.Filter
	return f.MinDuration > 0 && !f.Failure && !f.Success && len(f.Errnos) == 0 && !o.tallies()
}

// sendHeld has the kernel put those calls into the shared ring.
func (d *drainer) sendHeld() error {
	if !d.opts.listsPending() {
		return nil
	}
	if err := d.eachTask(bpfProgListPending, func() bool { return false }); err != nil {
		return fmt.Errorf("list pending calls: %w", err)
	}
	return nil
}

// endCalls adds an exit for each entry that was sent without one.
func (d *drainer) endCalls(end uint64) {
	d.eachThread(func(t *bpfThread) {
		h := wire.Header{Type: wire.Exit, Flags: wire.Detached, Time: end, TID: t.Call.Tid, Seq: t.Call.Seq}
		switch t.Phase {
		case bpfPhasePHASE_SNAPSHOT:
			h.TID = t.Tid
			fallthrough
		case bpfPhasePHASE_IN_CALL:
			d.add(d.placed(h), 0)
		default:
		}
	})
}

// endOperations ends the io_uring operations that are still in flight.
func (d *drainer) endOperations(end uint64) error {
	var id uint64
	var op bpfOperation
	operations := d.maps[bpfMapOperations].Iterate()
	for operations.Next(&id, &op) {
		if op.Held != 0 {
			if op.Silent || !d.opts.listsPending() || op.Held+uint64(d.opts.Filter.MinDuration) > load(&d.cpus[0].Stopped) {
				continue
			}
			if err := d.addStashed(id, int(op.Stashed)); err != nil {
				return err
			}
		}
		h := wire.Header{Type: wire.Complete, Flags: wire.Detached, Time: end, TID: op.Tid, Seq: op.Seq}
		if op.Silent {
			h.Flags = wire.NoReturn
		}
		d.add(d.placed(h), 0, id)
	}
	if err := operations.Err(); err != nil {
		return fmt.Errorf("list io_uring operations: %w", err)
	}
	return nil
}

// addStashed adds the record of size bytes that the kernel holds for an operation. It
// keeps its old time, so the timeline passes it on before the operation's end.
func (d *drainer) addStashed(operation uint64, size int) error {
	var record []byte
	for chunk := uint64(0); len(record) < size; chunk++ {
		piece, err := d.maps[bpfMapStashes].LookupBytes([2]uint64{operation, chunk})
		if err != nil || piece == nil {
			return fmt.Errorf("read a held io_uring operation: %w", cmp.Or(err, ebpf.ErrKeyNotExist))
		}
		record = append(record, piece...)
	}
	if size > 0 {
		d.own = wire.AppendRecord(d.own, record[:size])
	}
	return nil
}

// placed makes h look like a record of CPU 0, which has that CPU's loss count.
func (d *drainer) placed(h wire.Header) wire.Header {
	h.LostSoFar = uint32(load(&d.cpus[0].Lost))
	return h
}
