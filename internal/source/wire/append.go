package wire

// Header is the start of every record.
type Header struct {
	Time      uint64
	TID       uint32
	Seq       uint16
	Writer    uint8
	Args      uint8
	LostSoFar uint32
	Type      Type
	Flags     uint8
	CPU       uint16
}

// AppendRecord adds the frame of a record.
func AppendRecord(b []byte, r Record) []byte {
	b = append(le.AppendUint64(b, uint64(len(r))), r...)
	return append(b, make([]byte, -len(r)&7)...)
}

// Append adds the frame of a record whose body is the words and then the tail.
func Append(b []byte, h Header, tail []byte, words ...uint64) []byte {
	n := HeaderSize + 8*len(words) + len(tail)
	b = le.AppendUint64(b, uint64(n))
	b = le.AppendUint64(b, h.Time)
	b = le.AppendUint32(b, h.TID)
	b = le.AppendUint16(b, h.Seq)
	b = append(b, h.Writer, h.Args)
	b = le.AppendUint32(b, h.LostSoFar)
	b = append(b, byte(h.Type), h.Flags)
	b = le.AppendUint16(b, h.CPU)
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	b = append(b, tail...)
	return append(b, make([]byte, -n&7)...)
}
