package procfs

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// ParseEndpoint reads a text such as "0100007F:0050", of a table in /proc/net. The address
// is in words of the machine's byte order. IPv4 comes out the same from either kind of socket.
func ParseEndpoint(text string) netip.AddrPort {
	address, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(address)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	addr, ok := netip.AddrFromSlice(raw)
	n, err := strconv.ParseUint(port, 16, 16)
	if !ok || err != nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(n))
}
