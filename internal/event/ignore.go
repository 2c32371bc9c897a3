package event

// Ignore is a Sink that does nothing, to embed in one that wants few events.
type Ignore struct{}

func (Ignore) Begin(*Header)        {}
func (Ignore) Enter(*Call)          {}
func (Ignore) Blocked(*Call)        {}
func (Ignore) Finish(*Call)         {}
func (Ignore) Discard(*Call)        {}
func (Ignore) Sample(*Sample)       {}
func (Ignore) Span(*Span)           {}
func (Ignore) Signal(*Signal)       {}
func (Ignore) Exit(*Exit)           {}
func (Ignore) Loss(*Loss)           {}
func (Ignore) Note(*Note)           {}
func (Ignore) Advance(uint64) error { return nil }
func (Ignore) Summary(*Summary)     {}
func (Ignore) End(*Totals) error    { return nil }
