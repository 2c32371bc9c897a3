package plan

// The operations that record what a call has moved through a socket. The kernel side has
// them only if it is loaded for payloads.
const (
	// JumpNoSocket goes to op Limit unless descriptor int32(A) is a socket that can carry
	// requests. Imm is a Transfer.
	JumpNoSocket Code = 32 + iota
	// Payload records as many bytes at A as register B says, and overwrites both. It follows a JumpNoSocket.
	Payload
	// Envelope records the start of a message, with the socket address at A, whose size is the operand.
	Envelope
)

// Transfer says which way the bytes of a call went, if its result counts them.
type Transfer uint64

// The transfers. For Received and Sent, a TCP socket's position is recorded.
const (
	NoTransfer Transfer = iota
	Received
	Sent
	Closing // It is recorded whether nothing else refers to the socket.
)

// IfSocket runs body in a Scope, if the descriptor in fd is a socket that can carry requests.
func (b *Builder) IfSocket(fd Reg, t Transfer, body func()) {
	b.Unless(JumpNoSocket, fd, Imm(uint64(t)), body)
}
