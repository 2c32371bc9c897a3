package perfdata

import (
	"fmt"
	"os"
	"strings"
)

// DescribeAUX writes the records that a decoder of a hardware trace starts from. info is for the
// decoder of that number. conversion, unless it is nil, turns the cycle counter into times.
func (w *Writer) DescribeAUX(decoder uint32, info, conversion []uint64) {
	if conversion != nil {
		w.Add(packRecord(nil, RecordTimeConv, pack(nil, conversion)))
	}
	w.Add(packRecord(nil, RecordAuxtraceInfo, pack(nil, uint64(decoder), info)))
}

// AddAUX writes a piece of a hardware trace, and reports whether it could. The piece starts at an
// offset into the stream of that index, which is a CPU's or a thread's. From cycles, a recent value
// of the cycle counter, a decoder takes the high bits that the trace's own times lack.
func (w *Writer) AddAUX(stream, tid, cpu int, offset, cycles uint64, data ...[]byte) bool {
	// The records that describe the piece come first.
	if len(w.pending) > 0 {
		w.flush()
	}
	size := 0
	for _, part := range data {
		size += len(part)
	}
	padding := make([]byte, -size&7)
	record := packRecord(nil, RecordAuxtrace, pack(nil, uint64(size+len(padding)), offset, cycles, int32(stream), int32(tid), int32(cpu)))
	at := w.end()
	if !w.writeWhole(append(append([][]byte{record}, data...), padding)...) {
		return false
	}
	if w.inRound = true; w.pipe == nil {
		w.auxIndex = append(w.auxIndex, Section{at, uint64(len(record))})
	}
	return true
}

// cpuID names the CPU's model as perf does, whose decoders allow for the quirks of some.
func cpuID() string {
	if midr, err := os.ReadFile("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"); err == nil {
		return strings.TrimSpace(string(midr))
	}
	// Reading all of the file would ask each CPU for its frequency.
	text := make([]byte, 1024)
	if f, err := os.Open("/proc/cpuinfo"); err == nil {
		_, _ = f.Read(text) // What cannot be read stays empty.
		f.Close()
	}
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return fmt.Sprintf("%s,%s,%s,%s", values["vendor_id"], values["cpu family"], values["model"], values["stepping"])
}
