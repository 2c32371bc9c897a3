package protocol

import (
	"bytes"
	"strconv"
)

// Input is a run of a side's bytes: those in Data, and then Gap more that were not captured.
type Input struct {
	Data []byte
	Gap  uint64
}

// Len returns how many bytes are left.
func (in *Input) Len() uint64 { return uint64(len(in.Data)) + in.Gap }

// Skip consumes up to most bytes. It returns how many, and those of them that were captured.
func (in *Input) Skip(most uint64) (data []byte, n uint64) {
	seen := min(most, uint64(len(in.Data)))
	unseen := min(most-seen, in.Gap)
	data, in.Data, in.Gap = in.Data[:seen], in.Data[seen:], in.Gap-unseen
	return data, seen + unseen
}

// Lines puts together the lines that are split over inputs.
type Lines struct {
	kept []byte
	size uint64
}

// Line is one line of text.
type Line struct {
	// Text lacks the line's end. It is valid until the next call of Next.
	Text []byte
	// Size counts all of the line's bytes. Cut says that Text is only the start.
	Size uint64
	Cut  bool
}

// Begun reports whether a part of a line has been consumed.
func (l *Lines) Begun() bool { return l.size > 0 }

// Next consumes up to the end of a line, of which it keeps at most limit bytes. If the input
// ends first, the line's Size is 0.
func (l *Lines) Next(in *Input, limit int) (line Line, err error) {
	text, rest, ended := bytes.Cut(in.Data, []byte{'\n'})
	begun := l.Begun()
	l.size += uint64(len(in.Data) - len(rest))
	if in.Data = rest; begun || !ended {
		l.kept = append(l.kept, text[:min(len(text), limit-len(l.kept))]...)
		text = l.kept
	}
	if !ended {
		if in.Gap > 0 {
			err = ErrGap
		}
		return line, err
	}
	text = text[:min(len(text), limit)]
	line = Line{Text: bytes.TrimSuffix(text, []byte{'\r'}), Size: l.size, Cut: uint64(len(text)) < l.size-1}
	*l = Lines{}
	return line, nil
}

// Framing describes messages that have a header of fixed size with the length of their body.
type Framing interface {
	HeaderSize(from Side) int
	// Header returns the length of the body, and how much of that to keep.
	Header(from Side, header []byte) (length uint64, keep int, err error)
	// Message is given each message at its last byte. body lacks what was not to be kept, and
	// anything from the first byte on that was not captured.
	Message(from Side, header, body []byte, length uint64) error
}

// Frames cuts one side's bytes into messages.
type Frames struct {
	header       [16]byte
	filled       int
	inBody       bool
	length, left uint64
	keep         int
	body         []byte
}

// Feed consumes all of the input, unless there is an error.
func (f *Frames) Feed(framing Framing, from Side, in *Input) (err error) {
	for in.Len() > 0 {
		if !f.inBody {
			if len(in.Data) == 0 {
				return ErrGap
			}
			size := framing.HeaderSize(from)
			n := copy(f.header[f.filled:size], in.Data)
			if in.Data, f.filled = in.Data[n:], f.filled+n; f.filled < size {
				continue
			}
			if f.length, f.keep, err = framing.Header(from, f.header[:size]); err != nil {
				return err
			}
			f.left, f.inBody = f.length, true
		}
		data, n := in.Skip(f.left)
		body := data[:min(len(data), f.keep)]
		if f.keep -= len(body); uint64(len(data)) < n {
			f.keep = 0
		}
		if f.left -= n; n < f.length {
			f.body = append(f.body, body...)
			body = f.body
		}
		if f.left == 0 {
			header := f.header[:f.filled]
			f.filled, f.inBody, f.body = 0, false, nil
			if err := framing.Message(from, header, body, f.length); err != nil {
				return err
			}
		}
	}
	return nil
}

// Body is Parser.Body for this side.
func (f *Frames) Body() uint64 {
	if f.keep > 0 {
		return 0
	}
	return f.left
}

// Prefix says whether head starts with want, or may yet.
func Prefix(head []byte, want string) Verdict {
	switch n := min(len(head), len(want)); {
	case string(head[:n]) != want[:n]:
		return No
	case n < len(want):
		return Maybe
	}
	return Yes
}

// Number reads up to 15 digits in base 10 or 16, and nothing else.
func Number(text []byte, base uint64) (n uint64, ok bool) {
	for _, c := range text {
		digit := base
		if '0' <= c && c <= '9' {
			digit = uint64(c - '0')
		} else if c |= 0x20; 'a' <= c && c <= 'f' {
			digit = uint64(c-'a') + 10
		}
		if digit >= base {
			return 0, false
		}
		n = n*base + digit
	}
	return n, len(text) > 0 && len(text) <= 15
}

// Count returns a status such as "1 row" or "2 rows".
func Count(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatUint(n, 10) + " " + noun + "s"
}
