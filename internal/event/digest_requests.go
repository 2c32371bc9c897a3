package event

// RequestGroups sums up the requests of a trace.
type RequestGroups struct {
	Rows []RequestGroup // by total time, the greatest first
	// Other sums up the requests that have no row, if it has any.
	Other RequestGroup
}

// RequestGroup is the requests of one kind with one peer.
type RequestGroup struct {
	Workload *Workload
	Server   bool
	Protocol string
	// Peer is "" if it is not known. For a server it lacks the port, and Local is the address that was served.
	Peer, Local string
	// Operation has a ? in the place of each literal and id.
	Operation string

	// Row counts the requests as its Calls, and those that failed as its Errors.
	Row
	Sent, Received uint64
	// Partial says that earlier requests may be in the folded row, because the table was full.
	Partial bool
	ID      uint32 // as in UsedFile
}
