package event

// Payload is what a call has moved through a socket. Only a live trace of requests has it,
// and only while the call is passed to Finish. No recording keeps it.
type Payload struct {
	// Pieces are in order. Those at the end are missing if the record was full.
	Pieces []Piece
	// Position is that of the next byte in a TCP stream, if Positioned is set.
	Position   uint32
	Positioned bool
	// Last says that the call closes the only descriptor of a socket, in any process.
	Last bool
}

// Piece is a run of bytes, or the start of a message.
type Piece struct {
	// Data is the start of the Len bytes.
	Data []byte
	Len  uint64
	// Message says that a message begins. Data is then the struct sockaddr of its peer, or empty.
	Message bool
}
