package reel

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

func TestNumbersOfEverySizeAreReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		var b []byte
		var want, got [4]uint64
		for i := range 3 { // the last is past the end
			want[i] = random.Uint64() >> random.IntN(65)
			b = appendUint(b, want[i])
		}
		if standard := binary.AppendUvarint(nil, want[0]); !bytes.HasPrefix(b, standard) {
			t.Fatalf("%x is written as %x, want %x first", want, b, standard)
		}
		if one := (fields{b: b}); one.uint() != want[0] || one.uint() != want[1] {
			t.Fatalf("%x: misread one by one, want %x", b, want)
		}
		f := fields{b: b}
		if f.uints(got[:]); got != want || f.bad || f.more() {
			t.Fatalf("%x: read %x, want %x", b, got, want)
		}
	}
}

func numbers[T ~uint8 | ~int](choices ...T) (n []int) {
	for _, c := range choices {
		n = append(n, int(c))
	}
	return n
}

// Files hold these constants of other packages as they are. Whoever renumbers one,
// as a new architecture would abi.Foreign, must translate it for version 1.
func TestChoicesKeepTheNumbersOfVersion1(t *testing.T) {
	for name, got := range map[string][]int{
		"ABI":        numbers(abi.AMD64, abi.I386, abi.ARM64, abi.Foreign),
		"origin":     numbers(event.Seen, event.Before, event.Unseen),
		"outcome":    numbers(event.Pending, event.Returned, event.NoReturn, event.Detached),
		"form":       numbers(event.Bytes, event.String, event.Strings),
		"descriptor": numbers(event.File, event.Pipe, event.Socket, event.Anonymous, event.Namespace),
		"io_uring":   numbers(event.UringFD, event.UringAddr, event.UringLen, event.UringOffset, event.UringOpFlags, event.UringFlags),
	} {
		if !slices.Equal(got, []int{0, 1, 2, 3, 4, 5}[:len(got)]) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
