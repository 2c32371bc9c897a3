package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// size is a flag for a number of bytes, such as 512K or 1G.
type size struct {
	bytes uint64
	text  string
	// bare is what a number without a suffix counts, in bytes.
	bare uint64
}

func (s *size) String() string { return s.text }
func (s *size) Type() string   { return "SIZE" }

func (s *size) Set(text string) error {
	suffix := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseUint(strings.TrimSuffix(text, suffix), 10, 64)
	unit, known := map[string]uint64{
		"": s.bare, "B": 1,
		"K": 1 << 10, "KB": 1 << 10, "KIB": 1 << 10,
		"M": 1 << 20, "MB": 1 << 20, "MIB": 1 << 20,
		"G": 1 << 30, "GB": 1 << 30, "GIB": 1 << 30,
	}[strings.ToUpper(suffix)]
	if errors.Is(err, strconv.ErrSyntax) || !known {
		return errors.New("want a whole number with B, K, M or G, such as 64M")
	}
	if err != nil || n > math.MaxInt64/unit {
		return errors.New("too large")
	}
	s.bytes, s.text = n*unit, text
	return nil
}
