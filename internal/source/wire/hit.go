package wire

import "sysreel/internal/event"

// Where the parts of a Hit are.
const (
	hitCgroup = entryArgs
	hitStacks = hitCgroup + 8
	hitRaw    = hitStacks + 8
	// HitSize is that of a Hit without items.
	HitSize = hitRaw + durationSize

	durationSize = 8
)

// itemValue is the kind of a piece. Recordings keep a hit's items as they are, so
// it, the other kinds in a hit and their flags never change.
const itemValue = 32

func (r Record) validHit() bool {
	if len(r) < HitSize {
		return false
	}
	stacks := le.Uint64(r[hitStacks:])
	return HitSize <= stacks && stacks <= uint64(len(r))
}

// Hit returns the parts of a Hit, whose Number counts among the probes. raw is for
// event.Sample and Values; stacks are items for a Builder.
func (r Record) Hit() (cgroup uint64, raw, stacks []byte) {
	end := le.Uint64(r[hitStacks:])
	return le.Uint64(r[hitCgroup:]), r[hitRaw:end:end], r[end:]
}

// Values is what was fetched at a hit.
type Values struct {
	// Pieces are in the order of their fetching. Addr is the value itself, or
	// where Data was.
	Pieces []event.Region
	// Memory is what they point to.
	Memory event.Snapshot
}

// Read takes the raw part of a Hit, as far as it is whole. v then refers to it.
func (v *Values) Read(raw []byte) {
	v.Pieces, v.Memory.Regions = v.Pieces[:0], v.Memory.Regions[:0]
	for items := raw[min(durationSize, len(raw)):]; len(items) >= itemHeader; {
		n, kind := int(le.Uint32(items[8:])), items[12]
		if n < 0 || n > len(items)-itemHeader {
			return
		}
		r := event.Region{Addr: le.Uint64(items), Data: items[itemHeader : itemHeader+n]}
		if readRegion(&r, kind, items[13]); kind == itemValue {
			v.Pieces = append(v.Pieces, r)
		} else {
			v.Memory.Regions = append(v.Memory.Regions, r)
		}
		items = items[min(len(items), itemHeader+(n+7)&^7):]
	}
}
