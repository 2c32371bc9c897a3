package perfetto

import (
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// packets writes the one sequence of packets that a trace is. Names are interned: the
// first packet that uses a name defines its number.
type packets struct {
	message
	out *output.Buffer

	categories, events, annotations dictionary
	// definitions holds the names that the open packet is the first to use.
	definitions message
	// The starts of the open packet, and of the message in it.
	packet, payload int
}

type dictionary struct {
	kind field
	ids  map[string]uint64
}

func newPackets(out *output.Buffer) *packets {
	return &packets{
		out:         out,
		categories:  dictionary{internedCategory, map[string]uint64{}},
		events:      dictionary{internedEventName, map[string]uint64{}},
		annotations: dictionary{internedAnnotationName, map[string]uint64{}},
	}
}

func (p *packets) intern(d *dictionary, name string) uint64 {
	id, known := d.ids[name]
	if !known {
		id = uint64(len(d.ids) + 1)
		d.ids[strings.Clone(name)] = id
		definition := p.definitions.open(d.kind)
		p.definitions.uint(internedID, id)
		p.definitions.bytes(internedText, output.Names.AppendString(nil, name))
		p.definitions.close(definition)
	}
	return id
}

// start opens the sequence, and ties its clock to the wall clock.
func (p *packets) start(h *event.Header) {
	p.begin(packetClocks, h.Start, 0)
	p.clock(clockMonotonic, h.Start)
	p.clock(clockRealtime, h.Start+uint64(h.UnixZero))
	p.uint(clocksPrimary, clockMonotonic)
	p.end()

	p.begin(packetDefaults, h.Start, stateCleared)
	p.uint(defaultsClock, clockMonotonic)
	p.end()
}

func (p *packets) clock(id, now uint64) {
	clock := p.open(clocksClock)
	p.uint(clockID, id)
	p.uint(clockTime, now)
	p.close(clock)
}

// begin opens a packet and the message in it. end closes both.
func (p *packets) begin(payload field, time, flags uint64) {
	p.b = p.out.Bytes()
	p.packet = p.open(tracePacket)
	p.uint(packetTime, time)
	p.uint(packetSequence, 1)
	if flags != 0 {
		p.uint(packetFlags, flags)
	}
	p.payload = p.open(payload)
}

func (p *packets) end() {
	p.close(p.payload)
	if len(p.definitions.b) > 0 {
		p.bytes(packetInterned, p.definitions.b)
		p.definitions.b = p.definitions.b[:0]
	}
	p.close(p.packet)
	p.out.Commit(p.b)
}

// beginEvent is begin for an instant or the start of a slice.
func (p *packets) beginEvent(kind, track, time uint64, category, name string) {
	p.beginUnnamed(kind, track, time, category)
	p.uint(eventName, p.intern(&p.events, name))
}

func (p *packets) beginUnnamed(kind, track, time uint64, category string) {
	p.begin(packetEvent, time, stateNeeded)
	p.uint(eventType, kind)
	p.uint(eventTrack, track)
	p.uint(eventCategory, p.intern(&p.categories, category))
}

func (p *packets) endSlice(track, time uint64) {
	p.begin(packetEvent, time, stateNeeded)
	p.uint(eventType, sliceEnd)
	p.uint(eventTrack, track)
	p.end()
}

// openAnnotation opens an annotation of an event, or an entry of another annotation.
func (p *packets) openAnnotation(in field, name string) (start int) {
	start = p.open(in)
	p.uint(annotationName, p.intern(&p.annotations, name))
	return start
}

func (p *packets) number(name string, v uint64) {
	a := p.openAnnotation(eventAnnotation, name)
	p.uint(annotationUint, v)
	p.close(a)
}

// flag adds an annotation with the value true if set is true, and nothing otherwise.
func (p *packets) flag(name string, set bool) {
	if set {
		a := p.openAnnotation(eventAnnotation, name)
		p.uint(annotationBool, 1)
		p.close(a)
	}
}

func (p *packets) text(name string, v []byte) {
	a := p.openAnnotation(eventAnnotation, name)
	p.bytes(annotationString, v)
	p.close(a)
}

// word annotates with a text of our own, unless that is empty.
func (p *packets) word(name, v string) {
	if v != "" {
		p.text(name, output.Bytes(v))
	}
}

// formatted annotates with a value as the text format formats it. One that is decimal becomes
// a number, so that queries can add it up.
func (p *packets) formatted(in field, name string, value []byte) {
	a := p.openAnnotation(in, name)
	if n, ok := decimal(value); ok {
		p.uint(annotationInt, uint64(n))
	} else {
		p.bytes(annotationString, value)
	}
	p.close(a)
}

// decimal is strconv.ParseInt without its allocation for each failure. It refuses a number
// with a leading 0, which is octal.
func decimal(b []byte) (n int64, ok bool) {
	sign := int64(1)
	if len(b) > 0 && b[0] == '-' {
		sign, b = -1, b[1:]
	}
	const maxDigits = 19 // which cannot overflow 64 bits
	if len(b) == 0 || len(b) > maxDigits || b[0] == '0' && len(b) > 1 {
		return 0, false
	}
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return sign * n, n >= 0
}
