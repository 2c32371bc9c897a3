package perfetto

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is the number of a field in Perfetto's protos/perfetto/trace.
type field = protowire.Number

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
	eventOwnName    field = 23 // in place of eventName, which is interned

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

// message builds a protocol buffer, with its nested messages in place.
type message struct{ b []byte }

func (m *message) uint(f field, v uint64) {
	m.b = protowire.AppendVarint(protowire.AppendTag(m.b, f, protowire.VarintType), v)
}

func (m *message) bytes(f field, v []byte) {
	m.b = protowire.AppendBytes(protowire.AppendTag(m.b, f, protowire.BytesType), v)
}

// open starts a nested message as an empty one, and returns where its fields start.
func (m *message) open(f field) (start int) {
	m.bytes(f, nil)
	return len(m.b)
}

// close writes the length of the nested message whose fields begin at start. The
// fields move if the length needs more than the one byte that open left.
func (m *message) close(start int) {
	var room [10]byte
	length := protowire.AppendVarint(room[:0], uint64(len(m.b)-start))
	m.b = slices.Replace(m.b, start-1, start, length...)
}
