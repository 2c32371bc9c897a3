package capture

// Skip tells the kernel side not to copy a range of the bytes that a TCP socket sends or receives.
// The range takes the place of that socket's last, and perhaps of another's.
func (s *Session) Skip(inode uint64, sent bool, from, until uint32) {
	owner := uint64(uint32(inode)) * 2
	if sent {
		owner++
	}
	// The kernel side reads the owner before and after the range.
	skip := &s.shared.Skips[owner%uint64(len(s.shared.Skips))]
	store(&skip.Owner, 0)
	store(&skip.Range, uint64(until)<<32|uint64(from))
	store(&skip.Owner, owner)
}
