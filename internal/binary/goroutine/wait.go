package goroutine

import (
	"slices"
	"strings"
)

// Kind is a kind of thing that a goroutine waits for.
type Kind uint8

// The kinds.
const (
	Channel Kind = iota + 1
	Mutex
	RWMutex
	WaitGroup
	Semaphore
	Readable // a descriptor
	Writable
)

// Wait is something that a goroutine waits for.
type Wait struct {
	Kind Kind
	// Addr is the address of the channel or lock, or the number of the descriptor.
	Addr uint64
	// Elem is the type of a channel's values, or "" if its state is not known. Length of them
	// are queued, and there is room for Capacity.
	Elem             string
	Length, Capacity uint64
}

// maxCases bounds the channels of one select.
const maxCases = 256

// waits finds what the goroutine in p.record and p.frames is parked on.
func (p *Process) waits(g uint64, state string) (waits []Wait) {
	for i, f := range p.frames[:min(len(p.frames), 3)] {
		switch f.site.Name {
		case "runtime.semacquire1":
			return p.semaphore(g, i)
		case "runtime.netpollblock":
			return p.descriptor(g, i)
		}
	}
	if !strings.HasPrefix(state, "chan ") && !strings.HasPrefix(state, "select") {
		return nil
	}
	for at, n := word(p.record, p.g.waiting), 0; n < maxCases; n++ {
		waiter := p.read(at, p.waiter.size)
		if waiter == nil || word(waiter, p.waiter.g) != g {
			break
		}
		if w := (Wait{Kind: Channel, Addr: word(waiter, p.waiter.channel)}); w.Addr != 0 && !slices.Contains(waits, w) {
			waits = append(waits, w)
		}
		at = word(waiter, p.waiter.next)
	}
	return waits
}

func (p *Process) describeChannels(waits []Wait) {
	for i := range waits {
		if w := &waits[i]; w.Kind == Channel {
			if c := p.read(w.Addr, p.channel.size); c != nil {
				w.Elem = p.types.At(word(c, p.channel.elem) - p.bias).Name()
				w.Length, w.Capacity = word(c, p.channel.length), word(c, p.channel.capacity)
			}
		}
	}
}

// search offers the words of a frame to accept, until that takes one. The compiler decides
// where a variable is kept, so it is recognized by pointing back to the goroutine.
func (p *Process) search(frameIndex int, accept func(pointer uint64) bool) bool {
	const lowestPointer, largest = 1 << 16, 1 << 10
	f := p.frames[frameIndex]
	memory := p.stack[min(f.sp-p.frames[0].sp, uint64(len(p.stack))):]
	words := min(len(memory), int(f.site.Depth), largest) / 8
	for i := range words {
		slot := (p.slots[f.pc] + i) % words
		if v := word(memory, 8*uint64(slot)); v >= lowestPointer && v%8 == 0 && accept(v) {
			p.slots[f.pc] = slot
			return true
		}
	}
	return false
}

// semaphore finds the lock in whose queue a goroutine is.
func (p *Process) semaphore(g uint64, frameIndex int) []Wait {
	var addr uint64
	// Other records point to the goroutine too, so the semaphore's address must be among the
	// function's variables or spilled arguments as well.
	inFrame := func(v uint64) bool {
		const arguments = 64
		f := p.frames[frameIndex]
		start := f.sp - p.frames[0].sp
		for at := start; at+8 <= min(start+uint64(f.site.Depth)+arguments, uint64(len(p.stack))); at += 8 {
			if word(p.stack, at) == v {
				return true
			}
		}
		return false
	}
	if !p.search(frameIndex, func(pointer uint64) bool {
		waiter := p.read(pointer, p.waiter.size)
		if waiter == nil || word(waiter, p.waiter.g) != g || word(waiter, p.waiter.channel) != 0 {
			return false
		}
		addr = word(waiter, p.waiter.elem)
		return addr != 0 && inFrame(addr)
	}) {
		return nil
	}
	// The first caller that is not the runtime's says what the semaphore is a field of.
	for _, f := range p.frames[frameIndex+1:] {
		for _, call := range f.site.calls {
			switch name := strings.TrimPrefix(call.Name, "internal/"); {
			case strings.HasPrefix(name, "sync.runtime_"):
			case name == "sync.(*Mutex).lockSlow":
				return []Wait{{Kind: Mutex, Addr: addr - 4}}
			case name == "sync.(*RWMutex).Lock":
				return []Wait{{Kind: RWMutex, Addr: addr - 8}}
			case name == "sync.(*RWMutex).RLock":
				return []Wait{{Kind: RWMutex, Addr: addr - 12}}
			case name == "sync.(*WaitGroup).Wait":
				return []Wait{{Kind: WaitGroup, Addr: addr - 8}}
			default:
				return []Wait{{Kind: Semaphore, Addr: addr}}
			}
		}
	}
	return nil
}

// descriptor finds the descriptor for which a goroutine waits in the network poller. Its frame
// points to the field of a runtime.pollDesc that holds the waiting reader or writer.
func (p *Process) descriptor(g uint64, frameIndex int) (waits []Wait) {
	d := &p.poller
	matches := func(field, offset uint64, kind Kind) bool {
		if record := p.read(field-offset, d.size); record != nil && word(record, d.self) == field-offset && word(record, offset) == g {
			waits = []Wait{{Kind: kind, Addr: word(record, d.fd)}}
		}
		return waits != nil
	}
	if d.size != 0 {
		p.search(frameIndex, func(field uint64) bool {
			return matches(field, d.reader, Readable) || matches(field, d.writer, Writable)
		})
	}
	return waits
}
