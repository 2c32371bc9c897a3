package report

import (
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strings"

	"sysreel/internal/symbol"
)

// The fields of pprof's profile.proto. It is written by hand because pprof's own
// package would hold a second copy of the profile, and slow the start of every command.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction = 1, 2, 3, 4, 5
	profileString, profileTime, profileDuration, profileComment, profileDefaultType    = 6, 9, 10, 13, 14

	typeName, typeUnit                                         = 1, 2
	sampleLocations, sampleValues, sampleLabel                 = 1, 2, 3
	labelKey, labelText                                        = 1, 2
	mappingID, mappingLimit, mappingFile, mappingBuildID       = 1, 3, 5, 6
	mappingHasFunctions, mappingHasFiles, mappingHasLines      = 7, 8, 9
	locationID, locationMapping, locationAddress, locationLine = 1, 2, 3, 4
	lineFunction, lineNumber                                   = 1, 2
	functionID, functionName, functionFileName                 = 1, 2, 4
)

// A message is a protocol buffer.
type message []byte

func (m message) number(field int, v uint64) message {
	return binary.AppendUvarint(append(m, byte(field<<3)), v)
}

func (m message) bytes(field int, b []byte) message {
	return append(binary.AppendUvarint(append(m, byte(field<<3|2)), uint64(len(b))), b...)
}

type pprofWriter struct {
	*Profile
	out       *gzip.Writer
	buffer    message
	strings   map[string]uint64
	mappings  map[*symbol.Binary]uint64
	functions map[[2]uint64]uint64 // by name and file
}

// WritePprof writes all events for go tool pprof. The profile must have the grain of addresses.
func (p *Profile) WritePprof(w io.Writer) error {
	pw := &pprofWriter{
		Profile: p, out: gzip.NewWriter(w),
		strings: map[string]uint64{}, mappings: map[*symbol.Binary]uint64{}, functions: map[[2]uint64]uint64{},
	}
	pw.text("")
	pw.header()
	pw.mapping(p.program())
	for i := 1; i < len(p.places); i++ {
		pw.location(i)
	}
	for i := range p.trees {
		pw.samples(i)
	}
	pw.flush()
	return pw.out.Close()
}

// program returns the busiest binary that is no library, or nil. pprof takes the first mapping for that.
func (p *Profile) program() (busiest *symbol.Binary) {
	counts := map[*symbol.Binary]uint64{}
	for _, n := range p.nodes {
		if !n.isFrame() {
			continue
		}
		if pl := &p.places[n.label]; !pl.kernel && strings.HasPrefix(pl.object, "/") && !strings.Contains(pl.objectName(), ".so") {
			if counts[pl.binary] += 1 + n.self.samples; counts[pl.binary] > counts[busiest] {
				busiest = pl.binary
			}
		}
	}
	return busiest
}

// emit adds a field to the profile. A message may have its fields in any order.
func (w *pprofWriter) emit(field int, m message) {
	if w.buffer = w.buffer.bytes(field, m); len(w.buffer) > 64<<10 {
		w.flush()
	}
}

func (w *pprofWriter) flush() {
	_, _ = w.out.Write(w.buffer) // Close tells
	w.buffer = w.buffer[:0]
}

// text returns an index into the table of strings. pprof prints those as they are.
func (w *pprofWriter) text(s string) uint64 {
	i, known := w.strings[s]
	if !known {
		i = uint64(len(w.strings))
		w.strings[s] = i
		w.emit(profileString, message(shown(s)))
	}
	return i
}

// header gives each event two values: its samples and its weight.
func (w *pprofWriter) header() {
	for _, t := range w.trees {
		samples, unit := "samples", "count"
		if len(w.trees) > 1 {
			samples = t.Name + "_samples"
		}
		if t.Nanoseconds() {
			unit = "nanoseconds"
		}
		w.emit(profileSampleType, message{}.number(typeName, w.text(samples)).number(typeUnit, w.text("count")))
		w.emit(profileSampleType, message{}.number(typeName, w.text(t.Name)).number(typeUnit, w.text(unit)))
	}
	m := message{}.number(profileDefaultType, w.text(w.trees[0].Name)).number(profileDuration, max(w.last, w.first)-w.first)
	if w.file.WallClock {
		m = m.number(profileTime, w.first+uint64(w.file.UnixZero))
	}
	for _, warning := range w.file.Warnings() {
		m = m.number(profileComment, w.text(warning))
	}
	w.buffer = append(w.buffer, m...)
}

// mapping makes the addresses in a binary its offsets, as processes put it in different places.
func (w *pprofWriter) mapping(b *symbol.Binary) uint64 {
	if b == nil || w.mappings[b] != 0 {
		return w.mappings[b]
	}
	id := uint64(len(w.mappings) + 1)
	w.mappings[b] = id
	m := message{}.number(mappingID, id).number(mappingLimit, ^uint64(0)).number(mappingFile, w.text(b.Path)).
		number(mappingBuildID, w.text(hex.EncodeToString([]byte(b.BuildID))))
	// These keep pprof from looking for names itself, in files that may have changed.
	w.emit(profileMapping, m.number(mappingHasFunctions, 1).number(mappingHasFiles, 1).number(mappingHasLines, 1))
	return id
}

func (w *pprofWriter) location(index int) {
	p := &w.places[index]
	key := [2]uint64{w.text(p.name()), w.text(p.file)}
	if w.functions[key] == 0 {
		w.functions[key] = uint64(len(w.functions) + 1)
		// Given a system name that equals the name, pprof would cut that short.
		w.emit(profileFunction, message{}.number(functionID, w.functions[key]).number(functionName, key[0]).number(functionFileName, key[1]))
	}
	line := message{}.number(lineFunction, w.functions[key]).number(lineNumber, uint64(p.line))
	w.emit(profileLocation, message{}.number(locationID, uint64(index)).number(locationMapping, w.mapping(p.binary)).
		number(locationAddress, p.offset).bytes(locationLine, line))
}

func (w *pprofWriter) samples(event int) {
	var m, list message
	labels := map[int32]message{}
	for i, owner := range w.owners(&w.trees[event]) {
		self := w.nodes[i].self
		if owner == 0 || self.samples == 0 {
			continue
		}
		list = list[:0]
		for n := &w.nodes[i]; n.isFrame(); n = &w.nodes[n.parent] {
			list = binary.AppendUvarint(list, uint64(n.label))
		}
		m = m[:0].bytes(sampleLocations, list)
		list = append(list[:0], make([]byte, 2*event)...)
		list = binary.AppendUvarint(binary.AppendUvarint(list, self.samples), self.weight)
		m = m.bytes(sampleValues, append(list, make([]byte, 2*(len(w.trees)-1-event))...))
		if labels[owner] == nil {
			labels[owner] = w.labels(w.group(owner))
		}
		w.emit(profileSample, append(m, labels[owner]...))
	}
}

func (w *pprofWriter) labels(g *group) message {
	m := message{}
	for _, k := range w.options.Keys {
		if k < Object {
			m = m.bytes(sampleLabel, message{}.number(labelKey, w.text(keys[k].name)).number(labelText, w.text(cmp.Or(g.value(k), unknown))))
		}
	}
	return m
}
