package decode

import "sysreel/internal/event"

// AppendWritten appends what a write or a writev has written, as far as that was captured
// without a gap. It appends nothing for any other call.
func (d *Decoder) AppendWritten(b []byte, c *event.Call) []byte {
	left := uint64(max(c.Ret, 0))
	// piece reports whether the buffer was captured whole.
	piece := func(addr, size uint64) bool {
		var data []byte
		if r := c.In.Region(event.Bytes, addr); r != nil {
			data = r.Data[:min(uint64(len(r.Data)), size, left)]
		}
		b, left = append(b, data...), left-uint64(len(data))
		return uint64(len(data)) == size
	}
	switch d.Name(c) {
	case "write":
		addr, _ := d.Operand(c, "buf")
		piece(addr, left)
	case "writev":
		addr, _ := d.Operand(c, "vec")
		r, n := c.In.Region(event.Bytes, addr), d.abi.WordSize()
		for at := 0; r != nil && at+2*n <= len(r.Data) && piece(word(r.Data[at:][:n]), word(r.Data[at+n:][:n])); {
			at += 2 * n
		}
	}
	return b
}
