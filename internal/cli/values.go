package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// size is a flag for a number of bytes, such as 512K or 1G.
type size struct {
	bytes uint64
	text  string
	// bare is the unit of a number without a suffix, in bytes.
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

// span is a flag for a length of time, such as 10s.
type span struct {
	time.Duration
	// bare is the unit of a number without one. If it is 0, such a number is refused.
	bare time.Duration
}

func (s *span) String() string { return "" }
func (s *span) Type() string   { return "TIME" }

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if n, bareErr := strconv.ParseFloat(text, 64); err != nil && bareErr == nil && s.bare > 0 && n*float64(s.bare) < math.MaxInt64 {
		d, err = time.Duration(n*float64(s.bare)), nil
	}
	if err != nil || d < 0 {
		return errors.New("want a time such as 500ms or 10s")
	}
	s.Duration = d
	return nil
}

// optional is a string flag that tells "not given" from "given as the empty string".
type optional struct {
	text string
	set  bool
}

func (o *optional) String() string { return o.text }
func (o *optional) Type() string   { return "string" }

func (o *optional) Set(text string) error {
	o.text, o.set = text, true
	return nil
}

// action is a flag that calls a function with each of its values.
type action func(string) error

func (a action) Set(text string) error { return a(text) }
func (action) String() string          { return "" }
func (action) Type() string            { return "string" }

// once makes flags refuse a second value, which would silently replace the first.
func once(fs *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := fs.Lookup(name)
		flag.Value = single{flag.Value, flag}
	}
}

// single is the value of a flag that may be given only once.
type single struct {
	pflag.Value
	flag *pflag.Flag
}

func (s single) Set(text string) error {
	if s.flag.Changed && text != s.String() {
		return fmt.Errorf("it takes one value, and has %q already", s.String())
	}
	return s.Value.Set(text)
}

// splitLists returns the items of a flag that takes commas and may be repeated.
func splitLists(lists []string) (items []string) {
	for _, list := range lists {
		items = append(items, strings.Split(list, ",")...)
	}
	return items
}
