package perfetto

import (
	"encoding/binary"
	"slices"
)

// A field is the number of one in Perfetto's protos/perfetto/trace.
type field uint64

// The fields, by message.
const (
	tracePacket field = 1

	packetClocks     field = 6
	packetTime       field = 8
	packetSequence   field = 10
	packetEvent      field = 11
	packetInterned   field = 12
	packetFlags      field = 13
	packetDefaults   field = 59
	packetDescriptor field = 60

	defaultsClock field = 58

	clocksClock   field = 1
	clocksPrimary field = 2
	clockID       field = 1
	clockTime     field = 2

	trackUUID    field = 1
	trackName    field = 2
	trackProcess field = 3
	trackThread  field = 4
	trackParent  field = 5
	processPID   field = 1
	processName  field = 6
	threadPID    field = 1
	threadTID    field = 2
	threadName   field = 5

	eventCategory   field = 3
	eventAnnotation field = 4
	eventType       field = 9
	eventName       field = 10
	eventTrack      field = 11

	annotationName    field = 1
	annotationBool    field = 2
	annotationUint    field = 3
	annotationInt     field = 4
	annotationString  field = 6
	annotationEntry   field = 11
	annotationElement field = 12

	internedCategory       field = 1
	internedEventName      field = 2
	internedAnnotationName field = 3
	internedID             field = 1
	internedText           field = 2
)

// The values of enums.
const (
	clockRealtime  = 1
	clockMonotonic = 3

	stateCleared = 1
	stateNeeded  = 2

	sliceBegin = 1
	sliceEnd   = 2
	instant    = 3
)

// message builds protocol buffers in place, the nested ones too.
type message struct{ b []byte }

const lengthDelimited = 2

func (m *message) uint(f field, v uint64) {
	m.b = binary.AppendUvarint(binary.AppendUvarint(m.b, uint64(f)<<3), v)
}

func (m *message) bytes(f field, v []byte) {
	m.b = binary.AppendUvarint(binary.AppendUvarint(m.b, uint64(f)<<3|lengthDelimited), uint64(len(v)))
	m.b = append(m.b, v...)
}

// open starts a nested message, with one byte for its length, and returns what
// close takes.
func (m *message) open(f field) (start int) {
	m.b = append(binary.AppendUvarint(m.b, uint64(f)<<3|lengthDelimited), 0)
	return len(m.b)
}

func (m *message) close(start int) {
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(m.b)-start))
	if m.b[start-1] = length[0]; len(length) > 1 {
		m.b = slices.Insert(m.b, start, length[1:]...)
	}
}
