package python

import (
	"encoding/binary"
	"unicode/utf8"

	"sysreel/internal/event"
)

var le = binary.LittleEndian

// The copy of a stack is a struct python_stack, and a struct python_frame for each frame.
const (
	stackHeader = 8
	frameHeader = 24
	sameFile    = 0xffff

	// These are bits of the state of a str. One that is ASCII is taken as it is.
	stringCompact = 0x20
	stringASCII   = 0x40
)

// A frame is one of a copied stack.
type frame struct {
	// anchor is an address in the C frame that runs this frame and those since the last anchor.
	anchor     uint64
	shown      bool
	name, file string
	line       int
}

// A rawFrame is a frame as it is copied.
type rawFrame struct {
	anchor               uint64
	firstLine, offset    int32
	name, file, table    []byte
	nameState, fileState uint8
	sameFile             bool
}

func appendHeader(b []byte, minor uint8, cut bool) []byte {
	b = append(b, byte(event.Python), minor, 0, 0, 0, 0, 0, 0)
	if cut {
		b[len(b)-stackHeader+2] = 1
	}
	return b
}

func (f *rawFrame) append(b []byte) []byte {
	fileLen := uint16(len(f.file))
	if f.sameFile {
		fileLen = sameFile
	}
	b = le.AppendUint32(le.AppendUint32(le.AppendUint64(b, f.anchor), uint32(f.firstLine)), uint32(f.offset))
	b = le.AppendUint16(le.AppendUint16(le.AppendUint16(b, uint16(len(f.name))), fileLen), uint16(len(f.table)))
	return append(append(append(append(b, f.nameState, f.fileState), f.name...), f.file...), f.table...)
}

// parse reads the frame at the start of b, and returns what follows it.
func (f *rawFrame) parse(b []byte) (rest []byte, ok bool) {
	if len(b) < frameHeader {
		return nil, false
	}
	f.anchor, f.firstLine, f.offset = le.Uint64(b), int32(le.Uint32(b[8:])), int32(le.Uint32(b[12:]))
	name, file, table := int(le.Uint16(b[16:])), int(le.Uint16(b[18:])), int(le.Uint16(b[20:]))
	f.nameState, f.fileState = b[22], b[23]
	if f.sameFile = file == sameFile; f.sameFile {
		file = 0
	}
	if b = b[frameHeader:]; len(b) < name+file+table {
		return nil, false
	}
	f.name, f.file, f.table = b[:name], b[name:name+file], b[name+file:name+file+table]
	return b[name+file+table:], true
}

func isPython(copied []byte) bool {
	return len(copied) >= stackHeader && copied[0] == byte(event.Python)
}

// A decoder reads copied stacks. It allocates nothing for names that it has seen.
type decoder struct {
	minor        uint8 // of the last stack
	frames       []frame
	strings      map[string]string
	stringsBytes int
	converted    []byte
}

// decode returns frames that are valid until its next call.
func (d *decoder) decode(copied []byte) (frames []frame, cut bool) {
	minor, cut := copied[1], copied[2] != 0
	d.minor, d.frames = minor, d.frames[:0]
	var raw rawFrame
	var file string
	for rest := copied[stackHeader:]; len(rest) > 0; {
		var ok bool
		if rest, ok = raw.parse(rest); !ok {
			return d.frames, true
		}
		f := frame{anchor: raw.anchor, shown: raw.nameState != 0}
		if f.shown {
			if !raw.sameFile {
				file = d.text(raw.file, raw.fileState)
			}
			f.name, f.file = d.text(raw.name, raw.nameState), file
			f.line = max(lineAt(minor, raw.table, int(raw.firstLine), int(raw.offset)), 0)
		}
		d.frames = append(d.frames, f)
	}
	return d.frames, cut
}

// text returns the characters of a str as UTF-8.
func (d *decoder) text(b []byte, state uint8) string {
	const maxBytes, overhead = 16 << 20, 64
	if state&stringASCII == 0 {
		d.converted = appendUTF8(d.converted[:0], b, int(state>>2&7))
		b = d.converted
	}
	s, seen := d.strings[string(b)]
	if !seen {
		if d.stringsBytes += len(b) + overhead; d.strings == nil || d.stringsBytes > maxBytes {
			d.strings, d.stringsBytes = map[string]string{}, 0
		}
		s = string(b)
		d.strings[s] = s
	}
	return s
}

func appendUTF8(to, b []byte, width int) []byte {
	if width != 1 && width != 2 && width != 4 {
		return to
	}
	for ; len(b) >= width; b = b[width:] {
		var unit [4]byte
		copy(unit[:], b[:width])
		// Python gives these to the bytes of a path that are not UTF-8.
		if r := rune(le.Uint32(unit[:])); r >= 0xdc80 && r <= 0xdcff {
			to = append(to, byte(r))
		} else {
			to = utf8.AppendRune(to, r)
		}
	}
	return to
}

// A Compactor makes copied stacks smaller, for a file.
type Compactor struct{ decoder }

// Append appends a stack with lines in the place of line tables. That of another language stays as it is.
func (c *Compactor) Append(b, copied []byte) []byte {
	if !isPython(copied) {
		return append(b, copied...)
	}
	frames, cut := c.decode(copied)
	b = appendHeader(b, copied[1], cut)
	file := ""
	for _, f := range frames {
		raw := rawFrame{anchor: f.anchor, firstLine: int32(f.line), offset: -1}
		if f.shown {
			raw.name, raw.nameState, raw.fileState = []byte(f.name), stringASCII, stringASCII
			if raw.sameFile = f.file == file; !raw.sameFile {
				raw.file, file = []byte(f.file), f.file
			}
		}
		b = raw.append(b)
	}
	return b
}
