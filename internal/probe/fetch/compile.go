package fetch

import (
	"encoding/json"
	"slices"

	"sysreel/internal/decode/hit"
	"sysreel/internal/probe"
)

const (
	wordSize = 8
	// The least that is taken of an argument that is text, and of text inside one.
	leastText, leastInnerText = 1024, 128
	// maxFollowed bounds the pointers that are followed for one argument.
	maxFollowed = 32
)

// Compile returns the plan for a site's arguments. limit is how many bytes of
// a buffer to take; text gets more.
func Compile(site *probe.Site, limit int) (Plan, error) {
	c, args := compiler{limit: limit, types: site.Go}, site.Args
	layout := hit.Layout{Args: make([]hit.Argument, len(args))}
	for i := range args {
		layout.Args[i] = c.argument(&args[i])
	}
	if c.types != nil {
		layout.Go = c.describeGoTypes()
	}
	text, err := json.Marshal(&layout)
	if err != nil {
		return Plan{}, err
	}
	c.Layout = string(text)
	_, err = hit.ParseLayout(c.Layout)
	return c.Plan, err
}

type compiler struct {
	Plan
	limit    int
	followed int
	types    *probe.GoTypes // or nil
}

// add adds steps, of which the last records at most size bytes.
func (c *compiler) add(size int, steps []Step, last Step) {
	c.emit(append(slices.Clip(steps), last))
	c.Size += itemSize + size
	c.Largest = max(c.Largest, size)
}

func (c *compiler) emit(steps []Step) {
	var from uint16
	for _, s := range steps {
		if s.From != 0 { // it only names a register, which the next step can do
			from = s.From
			continue
		}
		s.From, from = from, 0
		c.Steps = append(c.Steps, s)
	}
}

func (c *compiler) argument(a *probe.Arg) hit.Argument {
	out := hit.Argument{Name: a.Name, Absent: a.Absent}
	if a.Absent != "" {
		return out
	}
	out.Type = typeOf(a.Type)
	left := hit.MaxValue
	for i := range a.Pieces {
		p := &a.Pieces[i]
		size := min(p.Size, left)
		left -= size
		out.Pieces = append(out.Pieces, hit.Piece{Size: size, Memory: p.Memory || p.Base == probe.FromComm, Hole: p.Base == probe.FromNowhere})
		switch {
		case p.Base == probe.FromNowhere:
		case p.Base == probe.FromComm:
			c.add(size, nil, Step{Code: Comm})
		case p.Memory:
			c.add(size, base(p), Step{Code: Value, Size: uint32(size), Imm: uint64(p.Offset)})
		default:
			c.add(0, base(p), Step{Code: Value, Imm: uint64(p.Offset)})
		}
	}
	c.followed = 0
	c.follow(out.Type, inPieces(a.Pieces), max(c.limit, leastText))
	return out
}

// base returns the steps to what a piece's Offset is added to.
func base(p *probe.Piece) []Step {
	steps := []Step{{Code: Constant}}
	if p.Base == probe.FromRegister {
		steps[0] = Step{Code: Add, From: uint16(p.Register.Offset/wordSize + 1)}
	}
	if p.AtEntry {
		steps[0].From += firstKept
	}
	if p.InThread {
		steps = append(steps, Step{Code: Thread})
	}
	if i := p.Index; i.Scale != 0 {
		step := Step{Code: Index, Size: uint32(i.Register.Offset / wordSize), Imm: uint64(i.Scale)}
		if i.Narrow {
			step.Size |= narrowIndex
		}
		if i.Signed {
			step.Size |= signedIndex
		}
		steps = append(steps, step)
	}
	for _, offset := range p.Loads {
		steps = append(steps, Step{Code: Load, Imm: uint64(offset)})
	}
	if t := p.Count; t != nil {
		steps = append(steps, Step{Code: Count, Size: uint32(8 * (wordSize - t.Size))})
		if t.Kind == probe.Signed {
			steps[len(steps)-1].Imm = 1
		}
	}
	return steps
}

// A place returns the steps to the word at an offset in a value, or nil if there are none.
type place func(offset int) []Step

func inPieces(pieces []probe.Piece) place {
	return func(offset int) []Step {
		for i := range pieces {
			p := &pieces[i]
			switch {
			case offset >= p.Size:
				offset -= p.Size
				continue
			case offset+wordSize > p.Size || p.Base == probe.FromNowhere || p.Base == probe.FromComm:
				return nil
			case p.Memory:
				return append(base(p), Step{Code: Load, Imm: uint64(p.Offset + int64(offset))})
			case offset > 0:
				return nil
			case p.Offset != 0:
				return append(base(p), Step{Code: Add, Imm: uint64(p.Offset)})
			}
			return base(p)
		}
		return nil
	}
}

func (at place) plus(n int) place { return func(offset int) []Step { return at(n + offset) } }

// behind is the place that some steps lead to the address of.
func behind(pointer []Step) place {
	return func(offset int) []Step {
		return append(slices.Clip(pointer), Step{Code: Load, Imm: uint64(offset)})
	}
}

// follow records the memory that a value points to. The layout finds that by
// its address, so a pointer that changes meanwhile is shown without it.
func (c *compiler) follow(t *hit.Type, at place, textLimit int) {
	inner := max(c.limit, leastInnerText)
	if t.Interface != "" && c.types != nil {
		c.followInterface(t, at, textLimit)
		return
	}
	switch t.Kind {
	case hit.Struct:
		for _, f := range t.Fields {
			if f.Offset >= 0 {
				c.follow(f.Type, at.plus(f.Offset), inner)
			}
		}
	case hit.Array:
		for i := 0; t.Elem != nil && i < min(t.Len, hit.MaxElements); i++ {
			c.follow(t.Elem, at.plus(i*t.Elem.Size), inner)
		}
	case hit.String, hit.Pointer, hit.GoString, hit.GoSlice:
		if pointer := at(0); pointer != nil && c.followed < maxFollowed {
			c.followPointer(t, pointer, at, textLimit)
		}
	}
}

func (c *compiler) followPointer(t *hit.Type, pointer []Step, at place, textLimit int) {
	inner, length := max(c.limit, leastInnerText), at(wordSize)
	switch {
	case t.Kind == hit.String:
		c.followed++
		c.add(textLimit, pointer, Step{Code: String, Size: uint32(textLimit)})
	case t.Kind == hit.GoString && length != nil:
		c.counted(pointer, length, 1, textLimit)
	case t.Elem == nil || t.Elem.Size <= 0 || t.Elem.Size > hit.MaxValue:
	case t.Kind == hit.Pointer:
		c.followed++
		c.add(t.Elem.Size, pointer, Step{Code: Bytes, Size: uint32(t.Elem.Size)})
		c.follow(t.Elem, behind(pointer), inner)
	case length == nil:
	case t.Elem.IsByte():
		c.counted(pointer, length, 1, c.limit)
	default:
		n := min(hit.MaxElements, hit.MaxValue/t.Elem.Size)
		c.counted(pointer, length, t.Elem.Size, n)
		for i := range n {
			// What lies past the length is not the function's to see, nor ours.
			within := slices.Concat(length, []Step{{Code: Above, Imm: uint64(i)}}, pointer)
			c.follow(t.Elem, behind(within).plus(i*t.Elem.Size), inner)
		}
	}
}

// counted records up to most elements of a size.
func (c *compiler) counted(pointer, length []Step, size, most int) {
	c.followed++
	c.add(size*most, slices.Concat(length, []Step{{Code: Length, Size: uint32(size), Imm: uint64(most)}}, pointer), Step{Code: Bytes})
}

var kinds = [...]hit.Kind{
	probe.Hex: hit.Hex, probe.Signed: hit.Signed, probe.Unsigned: hit.Unsigned, probe.Bool: hit.Bool,
	probe.Char: hit.Char, probe.Float: hit.Float, probe.Pointer: hit.Pointer, probe.String: hit.String,
	probe.Chars: hit.Chars, probe.Array: hit.Array, probe.Struct: hit.Struct,
	probe.GoString: hit.GoString, probe.GoSlice: hit.GoSlice, probe.Opaque: hit.Opaque,
}

func typeOf(t *probe.Type) *hit.Type {
	s := &hit.Type{Kind: kinds[t.Kind], Size: t.Size, Bits: t.Bits, Shift: t.Shift, Len: t.Len, Interface: interfaces[t.Interface]}
	if t.Elem != nil {
		s.Elem = typeOf(t.Elem)
	}
	for _, f := range t.Fields {
		s.Fields = append(s.Fields, hit.Field{Name: f.Name, Offset: f.Offset, Type: typeOf(f.Type)})
	}
	if len(t.Enumerators) > 0 {
		s.Names = map[int64]string{}
	}
	for _, e := range slices.Backward(t.Enumerators) { // the first name of a value wins
		s.Names[e.Value] = e.Name
	}
	return s
}
